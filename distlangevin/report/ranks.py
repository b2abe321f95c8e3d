"""What the ranks sent each other, and how they spent their time."""

import math

import numpy as np

from distlangevin.report.panel import HALF, LeftOut, Panel
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.report.runs import is_prediction
from distlangevin.report.style import SEQUENTIAL, colour, new_figure

MOST_CELLS, MOST_NUMBERED, MOST_BARS = 256, 8, 32
ACCOUNTS = {"compute": "computing", "wait": "waiting", "statistics": "statistics", "output": "output"}


def _require(run: Rebuilt, part: str) -> None:
    if part not in run.summary:
        raise LeftOut("only a run that has ended records this")


def traffic(run: Rebuilt) -> Panel:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    _require(run, "traffic")
    ranks = run.summary["ranks"]
    if not run.summary["traffic"]:
        raise LeftOut("the run had one rank" if ranks == 1 else "the ranks sent each other nothing")
    # Before it was resumed, the run may have had more ranks.
    ranks = max(ranks, *(1 + pair[end] for pair in run.summary["traffic"] for end in ("source", "target")))
    block = math.ceil(ranks / MOST_CELLS)
    cells = math.ceil(ranks / block)
    sent = np.zeros((cells, cells))
    for pair in run.summary["traffic"]:
        sent[pair["source"] // block, pair["target"] // block] += pair["bytes"]
    figure, ax = new_figure(size=HALF)
    edge, size = len(sent) * block - 0.5, EngFormatter("B", places=1)
    image = ax.imshow(np.ma.masked_equal(sent, 0), SEQUENTIAL, vmin=0, extent=(-0.5, edge, edge, -0.5))
    figure.colorbar(image, format=EngFormatter("B"))
    for source, target in np.argwhere(sent) if ranks <= MOST_NUMBERED else ():
        shade = "black" if sent[source, target] > 0.6 * sent.max() else "white"
        text = size(sent[source, target]).replace(" ", "\n" if ranks > 4 else " ")
        ax.text(target, source, text, ha="center", va="center", fontsize=8, color=shade)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True))
    ax.set(xlabel="receiving rank", ylabel="sending rank")
    ax.grid(False)
    caption = "Bytes in point-to-point messages, for all purposes, set-up included. Blank pairs sent none."
    if is_prediction(run.result):
        caption = "The bytes that the steps would send. Blank pairs would send none."
    if block > 1:
        caption += f" Each cell adds up {block} by {block} ranks."
    return Panel(figure, caption)


def time_by_rank(run: Rebuilt) -> Panel:
    from matplotlib.ticker import MaxNLocator

    _require(run, "seconds_by_rank")
    seconds = run.summary["seconds_by_rank"]
    ranks = len(seconds["compute"])
    figure, ax = new_figure(size=HALF)
    below = np.zeros(ranks)
    for number, (account, word) in enumerate(ACCOUNTS.items()):
        spent, look = np.array(seconds[account]), {"color": colour(number), "label": word}
        if ranks <= MOST_BARS:
            ax.bar(range(ranks), spent, 0.7, below, **look)
        else:
            ax.stairs(below + spent, np.arange(ranks + 1) - 0.5, baseline=below, fill=True, **look)
        below = below + spent
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    ax.set(xlabel="rank", ylabel="seconds", xlim=(-0.8, ranks - 0.2), ylim=(0, 1.05 * below.max() or 1))
    ax.grid(False, axis="x")
    figure.legend(loc="outside upper center", ncols=len(ACCOUNTS), frameon=False, fontsize=9, columnspacing=1)
    setup = max(seconds["setup"])
    return Panel(figure, f"Wall time since the run started or was last resumed, after {setup:.2g} s of set-up.")
