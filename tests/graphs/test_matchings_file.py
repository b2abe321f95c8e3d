"""A file of matchings opens like any other input file."""

import gzip
import json

from distlangevin.graphs.matchings import MatchingsFile


def test_it_may_be_compressed(tmp_path):
    path = tmp_path / "matchings.json.gz"
    path.write_bytes(gzip.compress(json.dumps({"nodes": 3, "matchings": [[[0, 1]], [[1, 2]]]}).encode()))
    assert MatchingsFile.read(path).matchings == [[(0, 1)], [(1, 2)]]
