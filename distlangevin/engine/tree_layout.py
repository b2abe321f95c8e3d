"""Root cuts the spanning trees of an exact mean into the parts that ranks hold."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.comm.halo import Halo, halo_of
from distlangevin.graphs.trees import Tree, Trees


class Level(NamedTuple):
    """A depth of the tree at which partial sums leave the rank or reach it."""

    summed: int  # how many of the rank's rows must be ready first
    halo: Halo


class TreePart(NamedTuple):
    """Partial sums have a row for each own particle, deepest first, and then one for each child on another rank."""

    ids: Integers  # the particle of each own row
    starts: Integers  # row i adds the rows children[starts[i] : starts[i + 1]] to its particle's value
    children: Integers
    held: int
    levels: list[Level]
    # The mean is one state, so it crosses once to each rank: from the owner of the parent of its first particle.
    arriving: Halo
    leaving: Halo
    rounds: int  # of the whole trees
    arcs: int

    @property
    def has_root(self) -> bool:
        return bool(len(self.ids) and self.ids[-1] == 0)


def tree_parts(trees: Trees, owners: Integers, ranks: int) -> Iterator[TreePart]:
    """Each rank's part in turn."""
    up, owners = trees.up, owners.astype(np.int64)
    members = _by_rank(up.order[::-1], owners, ranks)
    children = _by_rank(np.arange(1, len(owners)), owners[up.parents], ranks)
    sources = _sources_of_the_mean(trees.down, owners, ranks)
    row_of, none = np.empty(len(owners), np.uint32), np.zeros(0, np.int64)
    for rank, (ids, below) in enumerate(zip(members, children, strict=True)):
        # Both ends list the sums that cross by depth, then by the other rank, then by particle.
        ghosts = _in_crossing_order(below[owners[below] != rank], up, owners)
        told = _in_crossing_order(ids[owners[up.parents[ids]] != rank], up, owners[up.parents])
        row_of[ids], row_of[ghosts] = np.arange(len(ids)), len(ids) + np.arange(len(ghosts))
        parent_rows = row_of[up.parents[below]]
        starts = np.cumulative_sum(np.bincount(parent_rows, minlength=len(ids)), include_initial=True)
        targets = np.flatnonzero(sources == rank)
        yield TreePart(
            ids=ids,
            starts=starts.astype(np.uint32),
            children=row_of[below[np.argsort(parent_rows, kind="stable")]],
            held=len(ids) + len(ghosts),
            levels=list(_levels(up, owners, ids, told, ghosts, row_of)),
            arriving=halo_of(0, none, none, none if sources[rank] < 0 else sources[[rank]]),
            leaving=halo_of(1, np.zeros_like(targets), targets, none),
            rounds=trees.rounds,
            arcs=trees.arcs,
        )


def _by_rank(ids: Integers, rank_of: Integers, ranks: int) -> list[Integers]:
    grouped = ids[np.argsort(rank_of[ids], kind="stable")]
    return np.split(grouped, np.bincount(rank_of[ids], minlength=ranks).cumsum()[:-1])


def _in_crossing_order(ids: Integers, tree: Tree, other_rank: Integers) -> Integers:
    return ids[np.lexsort((ids, other_rank[ids], -tree.depths[ids]))]


def _sources_of_the_mean(tree: Tree, owners: Integers, ranks: int) -> Integers:
    """The rank that each one hears from, or -1 if it has the root or no particles."""
    sources = np.full(ranks, -1)
    occupied, firsts = np.unique(owners[tree.order], return_index=True)
    sources[occupied] = owners[tree.parents[tree.order[firsts]]]
    sources[owners[0]] = -1
    return sources


def _levels(
    tree: Tree, owners: Integers, ids: Integers, told: Integers, ghosts: Integers, row_of: Integers
) -> Iterator[Level]:
    heights = [-tree.depths[each] for each in (ids, told, ghosts)]
    crossed = np.union1d(heights[1], heights[2])
    sent, heard = 0, 0
    for summed, sent_by, heard_by in zip(*(np.searchsorted(each, crossed, "right") for each in heights), strict=True):
        leaving, arriving = told[sent:sent_by], ghosts[heard:heard_by]
        halo = halo_of(len(ids) + heard, row_of[leaving], owners[tree.parents[leaving]], owners[arriving])
        yield Level(int(summed), halo)
        sent, heard = int(sent_by), int(heard_by)
