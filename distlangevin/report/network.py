"""The graph, coloured by rank, and its spectrum."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, triu

from distlangevin.arrays import Floats, Integers
from distlangevin.graphs.closed_forms import exact_eigenvalues
from distlangevin.graphs.graph import NO_FIXED_EDGES, Complete, Static
from distlangevin.graphs.spectrum import complex_eigenvalues, eigenvalues, representative
from distlangevin.report.panel import HALF, LeftOut, Panel
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.report.style import INK, MUTED, PALETTE, colour, literal, new_figure
from distlangevin.results.card import counted
from distlangevin.results.curves import evenly_spaced

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NODES, MOST_EDGES, MOST_NAMED, MOST_ARROWS = 400, 3_000, 40, 600
MOST_COMPLETE, MOST_PIXELS, MOST_EIGENVALUES = 64, 500, 2_000
LONGEST_NAME = 14
ARROW_PLACE = 0.7  # Arrowheads lie this far along their arcs, so that those of opposite arcs do not meet.
HUES = len(PALETTE)


def rank_colours(owners: Integers) -> Floats:
    from matplotlib.colors import to_rgba_array

    return to_rgba_array(PALETTE)[owners % HUES]


def graph_by_rank(run: Rebuilt) -> Panel:
    graph, owners, ranks = run.network.graph, run.owners, run.summary["ranks"]
    if graph.follows_positions:
        raise LeftOut("a radius graph changes with the particles' positions")
    figure, ax = new_figure(size=HALF)
    lattice = graph.known_lattice
    shape = lattice.shape if lattice else ()
    if len(shape) == 2 and run.nodes > MOST_NODES:
        rows, columns = (evenly_spaced(side, MOST_PIXELS) for side in shape)
        image = rank_colours(owners.reshape(shape)[rows][:, columns])
        ax.imshow(image, extent=(0, shape[1], shape[0], 0), aspect="auto", interpolation="nearest")
        ax.set(xlabel="column", ylabel="row")
        ax.grid(False)
        caption = f"The {shape[0]:,} by {shape[1]:,} lattice, with each particle in the colour of its rank."
    elif graph.all_pairs:
        ids = evenly_spaced(run.nodes, MOST_COMPLETE)
        linked = Complete(len(ids), 1.0 if graph.edge_count() else 0.0).arcs()
        caption = _draw(ax, linked, _circle(len(ids)), owners[ids], None) + _share(len(ids), run.nodes)
    elif len(shape) == 1 and run.nodes > MOST_NODES:
        ids = evenly_spaced(run.nodes, MOST_NODES)
        caption = _draw(ax, csr_array((len(ids),) * 2), _circle(len(ids)), owners[ids], None)
        caption += _share(len(ids), run.nodes)
    else:
        everything = graph.links()
        ids = _neighbourhood(everything, owners)
        linked = csr_array(everything[ids][:, ids] != 0)
        # On a flat grid, a torus's closing edges would hide behind the others.
        flat = lattice is not None and len(ids) == run.nodes and (len(shape) == 1 or not lattice.periodic)
        names = graph.names if run.nodes <= MOST_NAMED else None
        places = _layout(linked, shape if flat else ())
        directions = _draw_arrowheads(ax, graph.arcs()[ids][:, ids], places) if graph.directed else ""
        caption = _draw(ax, linked, places, owners[ids], names) + directions
        if graph.changing:
            caption += " The edges of all rounds are shown together."
        if len(ids) < run.nodes:
            caption += f" Shown: the {len(ids)} particles nearest to one edge, of {run.nodes:,}."
    _rank_legend(ax, ranks)
    if ranks > 1 and (cut := run.summary["graph"].get("cut_edges")) is not None:
        caption += f" In all, {cut:,} of {counted(run.summary['graph']['edges'], 'edge')} are cut."
    if ranks > HUES:
        caption += f" Colours repeat every {HUES} ranks."
    return Panel(figure, caption)


def _share(shown: int, nodes: int) -> str:
    return f" Shown: {shown} evenly spaced particles of {nodes:,}." if shown < nodes else ""


def _neighbourhood(linked: csr_array, owners: Integers) -> Integers:
    """All particles, or those around an edge between two ranks, where a large graph has most to show."""
    from scipy.sparse.csgraph import breadth_first_order

    if len(owners) <= MOST_NODES or not linked.nnz:
        return evenly_spaced(len(owners), MOST_NODES)
    crossing = np.repeat(owners, np.diff(linked.indptr)) != owners[linked.indices]
    order = breadth_first_order(linked, linked.indices[crossing.argmax()], return_predecessors=False)
    return np.sort(order[:MOST_NODES])


def _circle(count: int) -> Floats:
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _layout(linked: csr_array, shape: tuple[int, ...]) -> Floats:
    import networkx

    count = linked.shape[0]
    if len(shape) == 2:
        rows, columns = np.divmod(np.arange(count), shape[1])
        return np.column_stack([columns, -rows]).astype(float)
    if len(shape) == 1 or not linked.nnz:
        return _circle(count)
    network = networkx.from_scipy_sparse_array(linked)
    if count <= MOST_NODES // 2 and networkx.is_connected(network):
        places = networkx.kamada_kawai_layout(network, weight=None)
    else:
        places = networkx.spring_layout(network, weight=None, seed=0)
    return np.array([places[node] for node in range(count)])


def _draw(ax: Axes, linked: csr_array, places: Floats, owners: Integers, names: Any) -> str:
    from matplotlib.collections import LineCollection

    pairs = np.column_stack(triu(linked, 1).coords)
    some = pairs[evenly_spaced(len(pairs), MOST_EDGES)]
    cut, weight = owners[some[:, 0]] != owners[some[:, 1]], float(np.clip(200 / max(len(some), 1), 0.2, 1))
    for chosen, shade in (~cut, "#BBBBBB"), (cut, INK):
        ax.add_collection(LineCollection(list(places[some[chosen]]), color=shade, linewidth=weight, zorder=1))
    size = np.clip(4000 / len(places), 12, 130)
    rim = 0.6 if len(some) else 0.0
    ax.scatter(
        places[:, 0], places[:, 1], s=size, color=rank_colours(owners), edgecolors="white", linewidths=rim, zorder=2
    )
    for name, place in zip(names or (), places, strict=False):
        where: dict[str, Any] = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
        ax.annotate(literal(str(name)[:LONGEST_NAME]), place, fontsize=7, color=INK, **where)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    caption = "Each particle in the colour of its rank."
    if cut.any():
        caption += " Edges between ranks are dark."
    if len(some) < len(pairs):
        caption += f" Of their {len(pairs):,} edges, {len(some):,} are drawn."
    return caption


def _draw_arrowheads(ax: Axes, arcs: csr_array, places: Floats) -> str:
    if arcs.nnz > MOST_ARROWS:
        return " The graph is directed, with too many arcs to show their directions."
    receivers, senders = arcs.nonzero()
    along = places[receivers] - places[senders]
    tips = places[senders] + ARROW_PLACE * along
    directions = along / np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-12)
    # The shaft is as long as the head, so only the head is drawn. Sizes are in inches.
    head: dict[str, Any] = {"width": 0.01, "scale": 12, "headwidth": 6, "headlength": 9, "headaxislength": 8}
    ax.quiver(
        *tips.T, *directions.T, angles="xy", units="inches", scale_units="inches", color=MUTED, zorder=1.5, **head
    )
    return " Arrows point from sender to receiver."


def _rank_legend(ax: Axes, ranks: int) -> None:
    from matplotlib.lines import Line2D

    if 1 < ranks <= HUES:
        dots = [Line2D([], [], color=colour(n), marker="o", linestyle="", label=str(n)) for n in range(ranks)]
        ax.legend(handles=dots, title="rank", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def spectrum(run: Rebuilt) -> Panel:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    graph = run.network.graph
    if graph.follows_positions:
        raise LeftOut(NO_FIXED_EDGES)
    fixed = representative(graph)
    if run.nodes > MOST_EIGENVALUES and exact_eigenvalues(fixed) is None:
        raise LeftOut(f"with no closed form, all eigenvalues are found only up to {MOST_EIGENVALUES:,} particles")
    if fixed.directed:
        return _complex_spectrum(fixed)
    values, shown = eigenvalues(fixed), evenly_spaced(run.nodes, MOST_NODES)
    figure, ax = new_figure(size=HALF)
    ax.plot(shown + 1, values[shown], "o" if run.nodes <= 100 else "-", markersize=4)
    if run.nodes > 1:
        marks = (2, "o", r"\lambda_2"), (run.nodes, "s", r"\lambda_\max")
        for place, marker, symbol in marks:
            label = f"${symbol}$ = {values[place - 1]:.4g}"
            ax.plot(place, values[place - 1], marker, color=colour(1), markersize=7, label=label)
        ax.legend(frameon=False)
    ax.axhline(0, color=MUTED, linewidth=0.6, zorder=1)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set(xlabel="place in increasing order", ylabel="eigenvalue")
    which = "mean graph's Laplacian" if graph.changing else "weighted Laplacian"
    return Panel(figure, f"The eigenvalues of the {which}. The second is the gap, which sets the pace of agreement.")


def _complex_spectrum(graph: Static | Complete) -> Panel:
    values = complex_eigenvalues(graph)
    figure, ax = new_figure(size=HALF)
    ax.plot(values.real, values.imag, "o", markersize=4 if graph.nodes <= 100 else 2)
    if graph.nodes > 1:
        for value, marker, symbol in (values[1], "o", r"\lambda_2"), (values[-1], "s", r"\lambda_\max"):
            label = f"Re ${symbol}$ = {value.real:.4g}"
            ax.plot(value.real, value.imag, marker, color=colour(1), markersize=7, label=label)
        ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    ax.axvline(0, color=MUTED, linewidth=0.6, zorder=1)
    ax.set(xlabel="real part", ylabel="imaginary part")
    return Panel(
        figure,
        "The complex eigenvalues of the directed Laplacian. The second least real part sets the pace of agreement.",
    )
