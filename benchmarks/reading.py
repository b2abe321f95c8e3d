"""Reading big files, against the library call that parses the same file and checks nothing.

python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from distlangevin.files.graphs import read_graph
from distlangevin.files.tables import read_table


def seconds(read, path):
    times = []
    for _ in range(2):
        began = time.process_time()
        read(path)
        times.append(time.process_time() - began)
    return min(times)


def main(folder, rows):
    rng = np.random.default_rng(0)
    pairs = np.unique(np.sort(rng.integers(rows // 5, size=(rows, 2))), axis=0)
    edges = pd.DataFrame(pairs, columns=["source", "target"])
    edges.to_csv(folder / "edges.txt", sep=" ", header=False, index=False)
    ("n" + edges.astype(str)).assign(weight=rng.random(len(edges))).to_csv(folder / "named.csv", index=False)
    pd.DataFrame(rng.normal(size=(rows // 10, 20))).add_prefix("x").to_csv(folder / "tall.csv", index=False)
    pd.DataFrame(rng.normal(size=(rows // 5000, 5000))).add_prefix("x").to_csv(folder / "wide.csv", index=False)
    network = nx.from_edgelist(pairs[: rows // 50].tolist())
    nx.write_graphml(network, folder / "g.graphml")
    nx.write_gml(network, folder / "g.gml")
    for name, ours, theirs in [
        ("edges.txt", read_graph, np.loadtxt),
        ("named.csv", read_graph, pd.read_csv),
        ("tall.csv", read_table, pd.read_csv),
        ("wide.csv", read_table, pd.read_csv),
        ("g.graphml", read_graph, nx.read_graphml),
        ("g.gml", read_graph, nx.read_gml),
    ]:
        mine, floor = seconds(ours, folder / name), seconds(theirs, folder / name)
        print(f"{name:10} {mine:6.2f} s, {mine / floor:5.1f} times {theirs.__name__}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
