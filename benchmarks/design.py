"""Designed weights against CVXPY with SCS, on a large graph, and in messages against Metropolis.

python benchmarks/design.py [--large bcspwr10.mtx] [--placed Cogentco.graphml]
"""

import argparse
import sys
import time
from pathlib import Path

import networkx as nx

from distlangevin.files.graphs import read_graph
from distlangevin.graphs.partition import metis
from distlangevin.graphs.spectrum import spectrum
from distlangevin.graphs.weights import metropolis

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
sys.path.pop(1)  # or this file would pass for the tests' `design` package
from design.reference import EIGHT_NODES, designed, parsed, rounds_to_agree, sdp_slem, sent, static


def timed(function, *arguments, **keys):
    start = time.perf_counter()
    return function(*arguments, **keys), time.perf_counter() - start


def against_scs():
    designed(parsed(EIGHT_NODES))  # neither side is timed on its imports
    sdp_slem(parsed(EIGHT_NODES), solver="SCS")
    graph = static(nx.connected_watts_strogatz_graph(100, 6, 0.1, seed=0))
    found, ours = timed(designed, graph)
    best, theirs = timed(sdp_slem, graph, solver="SCS")
    print("Fastest mixing on a small world of 100 nodes and degree 6")
    print(f"  distlangevin  SLEM {found.value:.6f} in {ours:.2f} s, proven >= {found.bound:.6f}")
    print(f"  CVXPY + SCS   SLEM {best:.6f} in {theirs:.2f} s")
    print(f"  difference {found.value - best:.1e}, speed-up {theirs / ours:.0f}x")


def at_scale(path):
    graph = read_graph(path)
    found, seconds = timed(designed, graph)
    standard = spectrum(metropolis(graph), patient=True).slem
    print(f"Fastest mixing on {path.name}, {graph.nodes:,} nodes")
    print(f"  gap {1 - found.value:.4e} in {seconds:.1f} s, proven within {found.shortfall:.2%} of the best")
    print(f"  Metropolis gap {1 - standard:.4e}")


def in_messages(path, ranks=4):
    graph = read_graph(path)
    owners = metis(graph.adjacency, ranks)
    rows = {"Metropolis": (metropolis(graph), owners)}
    for name, move in ("fastest_averaging", False), ("with move_nodes", True):
        found = designed(graph, owners, goal="fastest_averaging", cost="messages", move_nodes=move)
        rows[name] = found.graph, found.owners
    standard = sent(graph, owners)[0] * rounds_to_agree(metropolis(graph))
    print(f"Messages to a consensus error of 1e-12 on {path.name}, {ranks} ranks")
    for name, (weighted, placement) in rows.items():
        messages = sent(weighted, placement)[0]
        for rule, chebyshev in ("plain", False), ("Chebyshev", True):
            rounds = rounds_to_agree(weighted, chebyshev)
            saving = standard / (messages * rounds)
            print(f"  {name:18} {rule:10} {messages:3} per step x {rounds:5} rounds: {saving:6.2f}x fewer")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=Path, help="a graph of thousands of nodes")
    parser.add_argument("--placed", type=Path, help="a graph of hundreds of nodes, to spread over 4 ranks")
    options = parser.parse_args()
    against_scs()
    if options.large:
        at_scale(options.large)
    if options.placed:
        in_messages(options.placed)
