"""Every graph.kind. To add one, subclass Topology or GraphSection and list it here."""

from distlangevin.graphs import base, changing, matchings, regular, sampled, supplied
from distlangevin.graphs.sections import GraphSection

__all__ = ["GRAPHS", "GraphSection"]

_SECTIONS: tuple[type[GraphSection], ...] = (
    regular.Empty,
    regular.Ring,
    regular.PathGraph,
    regular.Star,
    regular.CompleteGraph,
    regular.MeanField,
    regular.Grid,
    regular.Torus,
    regular.Hypercube,
    regular.Barbell,
    sampled.ErdosRenyi,
    sampled.RandomRegular,
    sampled.SmallWorld,
    sampled.Geometric,
    sampled.ScaleFree,
    sampled.StochasticBlock,
    supplied.GraphFile,
    supplied.GraphObject,
    supplied.Bundled,
    supplied.ListedEdges,
    changing.Exponential,
    changing.OnePeerExponential,
    base.BaseCycle,
    changing.Cycle,
    matchings.Matchings,
    changing.RadiusGraph,
)
GRAPHS: dict[str, type[GraphSection]] = {section.kind: section for section in _SECTIONS}
