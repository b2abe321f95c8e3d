"""The graph formats that number their nodes: Matrix Market and METIS."""

import io
import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from distlangevin.errors import InputError
from distlangevin.files.edges import FIX_FORMAT, Edges, Weight
from distlangevin.files.graph_objects import matrix_entries
from distlangevin.files.opening import parsing, read_text

_COMMENTED_SIZES = re.compile(r"(%.*\n)+(?P<mark>%+) *\d+ +\d+ +(?P<entries>\d+) *\n(?!%)")
# Nodes, edges, flags for sizes, node weights and edge weights, and the count of weights per node.
_METIS_HEADER = re.compile(r"(\d{1,18})\s+(\d{1,18})(?:\s+([01]{1,3})(?:\s+(\d{1,9}))?)?")


def read_matrix_market(path: Path, weight: Weight) -> Edges:
    from scipy.io import mminfo, mmread

    text = re.sub(r"(?i)\A%+matrixmarket", "%%MatrixMarket", read_text(path).strip())
    # Some collections put the line of sizes behind a %. It is known by its count of the entries below it.
    sizes = _COMMENTED_SIZES.match(text)
    if sizes and int(sizes["entries"]) == text.count("\n", sizes.end()) + 1:
        text = text[: sizes.start("mark")] + text[sizes.end("mark") :]
    text = re.sub(r"(?<=\n)[ \t]*%.*", "", text) + "\n"
    with parsing(path, "Matrix Market", FIX_FORMAT):
        _, _, count, _, field, symmetry = mminfo(io.BytesIO(text.encode()))
        # SciPy stops reading a number at a stray character, so it would take 2,5 for 2.
        strays = r"[^\d\s+-]" if field == "integer" else r"[^\d\s.eE+-]"
        if stray := re.compile(strays).search(text, text.index("\n")):
            line = text.count("\n", 0, stray.start()) + 1
            raise InputError(f"{path}, line {line}: {stray[0]!r} is no part of a finite {field} entry. {FIX_FORMAT}")
        if count > len(text):
            raise InputError(f"{path} declares {count:,} entries, and is too short to hold them. {FIX_FORMAT}")
        entries = matrix_entries(path, mmread(io.BytesIO(text.encode()), spmatrix=False))
    # SciPy mirrors a symmetric file's entries; the copies are not the file's own.
    own = entries.row >= entries.col if symmetry == "symmetric" else slice(None)
    weights = entries.data[own] if _takes_weights(path, field != "pattern", weight) else None
    directed = False if symmetry == "symmetric" else None
    return Edges(range(1, entries.shape[0] + 1), entries.col[own], entries.row[own], weights, directed=directed)


def read_metis(path: Path, weight: Weight) -> Edges:
    """Below the header, line i lists node i's own size and weights, if any, then its neighbours."""
    lines = read_text(path).split("\n")
    content = [index for index, line in enumerate(lines) if not line.lstrip().startswith("%")]
    content = list(dropwhile(lambda index: not lines[index].strip(), content))
    if not content or not (header := _METIS_HEADER.fullmatch(lines[content[0]].strip())):
        raise InputError(f"{path} lacks a METIS header, such as `5 7` for 5 nodes and 7 edges. {FIX_FORMAT}")
    nodes, declared = int(header[1]), int(header[2])
    has_size, has_node_weights, has_edge_weights = map(int, (header[3] or "").zfill(3))
    leading, stride = has_size + has_node_weights * max(1, int(header[4] or 1)), 1 + has_edge_weights

    body = content[1:]
    while len(body) > nodes and not lines[body[-1]].strip():
        body.pop()
    if len(body) != nodes:  # a blank line is a node without neighbours
        raise InputError(f"{path} declares {nodes} nodes, but has lines for {len(body)}. {FIX_FORMAT}")
    rows = [lines[index] for index in body]

    def refuse(node: int, problem: str) -> InputError:
        return InputError(f"{path}, line {body[node] + 1}: {problem}. {FIX_FORMAT}")

    counts = np.array([len(row.split()) for row in rows], np.int64)
    if len(misfits := np.flatnonzero((counts < leading) | ((counts - leading) % stride != 0))):
        raise refuse(misfits[0], "the count of numbers does not fit the header's flags")
    with parsing(path, "METIS", FIX_FORMAT):
        numbers = np.array(" ".join(rows).split(), np.float64)
    owners = np.repeat(np.arange(nodes), counts)
    listed = np.arange(len(numbers)) - (np.cumsum(counts) - counts)[owners] >= leading
    tails, entries = owners[listed][::stride], numbers[listed].reshape(-1, stride)
    heads = entries[:, 0]
    if len(strays := np.flatnonzero((heads < 1) | (heads > nodes) | (heads != np.floor(heads)))):
        raise refuse(tails[strays[0]], f"{heads[strays[0]]:g} is not a node from 1 to {nodes}")
    if len(heads) != 2 * declared:
        raise InputError(f"{path} declares {declared} edges, but lists {len(heads)} ends, not twice that. {FIX_FORMAT}")
    weights = entries[:, 1] if _takes_weights(path, bool(has_edge_weights), weight) else None
    return Edges(range(1, nodes + 1), tails, heads.astype(np.int64) - 1, weights, directed=False)


def _takes_weights(path: Path, present: bool, weight: Weight) -> bool:
    if weight is None:
        return present
    if weight is False:
        return False
    if weight is not True or not present:
        raise InputError(f"graph.weight: {path} has no {'named columns' if present else 'weights'}. Remove the key.")
    return True
