"""The places on Earth that a graph's source gives to its nodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.edges import Edges
from distlangevin.files.opening import parsing

EARTH_RADIUS = 6_371_000.0  # metres
LATITUDES, LONGITUDES = ("latitude", "lat"), ("longitude", "lon", "long", "lng")


def node_coordinates(source: object, edges: Edges) -> Floats:
    """Each node's latitude and longitude in degrees, or NaN where it has none."""
    records = [edges.node_attributes.get(name, {}) for name in edges.names]
    with parsing(f"{source}: a node's latitude or longitude", "a number", "Write it in decimal degrees."):
        places = np.array([(_number(record, LATITUDES), _number(record, LONGITUDES)) for record in records])
    if len(outside := np.flatnonzero((np.abs(places) > (90, 360)).any(axis=1))):
        latitude, longitude = places[outside[0]]
        raise InputError(
            f"{source}: node {edges.names[outside[0]]!r} has latitude {latitude:g} and longitude {longitude:g}, "
            "which is no place on Earth. Give them in decimal degrees."
        )
    return places


def great_circle_metres(one: Floats, other: Floats) -> Floats:
    """Between rows of latitude and longitude, by the haversine formula."""
    one, other = np.radians(one), np.radians(other)
    north, east = (np.sin((one - other) / 2) ** 2).T
    haversine = north + np.cos(one[:, 0]) * np.cos(other[:, 0]) * east
    return np.asarray(2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.minimum(haversine, 1.0))))


def _number(record: Mapping[Any, Any], names: tuple[str, ...]) -> float:
    values = (value for name, value in record.items() if str(name).lower() in names and value not in (None, ""))
    return float(next(values, np.nan))
