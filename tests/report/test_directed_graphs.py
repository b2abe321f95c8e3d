import numpy as np
import pytest

from distlangevin.report import network
from distlangevin.report.rebuilt import Rebuilt


def test_a_one_way_ring_has_arrows_and_a_complex_spectrum(averaging):
    ring = {"kind": "edges", "edges": [[0, 1], [1, 2], [2, 3], [3, 0]], "directed": True}
    run = Rebuilt(averaging(graph=ring, steps=1))
    arrows, *_, dots = network.graph_by_rank(run).figure.axes[0].collections
    places = np.asarray(dots.get_offsets())
    towards_receiver = places - np.roll(places, 1, axis=0)
    expected = towards_receiver / np.linalg.norm(towards_receiver, axis=1, keepdims=True)
    np.testing.assert_allclose(np.column_stack([arrows.U, arrows.V]), expected)

    drawn = network.spectrum(run).figure.axes[0].lines[0].get_xydata()
    assert drawn == pytest.approx(np.array([[0, 0], [0.5, -0.5], [0.5, 0.5], [1, 0]]))
