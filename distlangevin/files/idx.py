"""The IDX files in which MNIST and its relatives come: one of images, and beside it one of labels."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.errors import InputError
from distlangevin.files.opening import COMPRESSED, opened, parsing
from distlangevin.files.table import Table, table_from_pair

IMAGES = re.compile(r"images([-.])idx3-ubyte")
UNSIGNED_BYTES = b"\0\0\x08"  # how a file of them begins
BRIGHTEST = 255


def is_idx(path: Path) -> bool:
    return re.search(r"[-.]idx\d-ubyte(\.gz|\.bz2|\.xz)?$", path.name) is not None


def read_idx(path: Path, **columns: Any) -> Table:
    """`path` is the file of images. Pixels are scaled to lie between 0 and 1."""
    if not IMAGES.search(path.name):
        raise InputError(f"{path} is not a file of images. Name one such as train-images-idx3-ubyte.gz.")
    images = _array(path)
    table = table_from_pair(path, images / BRIGHTEST, _array(_labels_beside(path)), target_name="label", **columns)
    return replace(table, notes=(f"The pixels of {path.name} are divided by {BRIGHTEST}.",))


def _labels_beside(images: Path) -> Path:
    """Either of the two files may have been unpacked."""
    named = images.with_name(IMAGES.sub(r"labels\1idx1-ubyte", images.name))
    unpacked = named.with_suffix("") if named.suffix.lower() in COMPRESSED else named
    for path in (named, unpacked, unpacked.with_name(f"{unpacked.name}.gz")):
        if path.exists():
            return path
    raise InputError(f"{images} needs its labels beside it, as {named.name}.")


def _array(path: Path) -> np.ndarray:
    with opened(path) as stream:
        content = stream.read()
    with parsing(path, "an IDX file", "Fetch it again."):
        if not content.startswith(UNSIGNED_BYTES):
            raise ValueError("it does not begin like one that holds bytes")
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
