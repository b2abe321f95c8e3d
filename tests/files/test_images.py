"""Features with more than one axis, and IDX files."""

import gzip
import struct

import numpy as np
import pytest
from sklearn.datasets import load_iris

from distlangevin import InputError
from distlangevin.files.data_sets import read_data_set
from distlangevin.files.tables import read_table

IMAGES = np.random.default_rng(0).integers(256, size=(5, 2, 3), dtype=np.uint8)
LABELS = np.array([3, 0, 1, 3, 9], np.uint8)
IMAGE_FILE = struct.pack(">4I", 2051, 5, 2, 3) + IMAGES.tobytes()
LABEL_FILE = struct.pack(">2I", 2049, 5) + LABELS.tobytes()


@pytest.mark.parametrize("mark", "-.")
def test_idx_files_are_read_with_the_labels_beside_them(tmp_path, mark):
    (tmp_path / f"train-images{mark}idx3-ubyte").write_bytes(IMAGE_FILE)
    (tmp_path / f"train-labels{mark}idx1-ubyte.gz").write_bytes(gzip.compress(LABEL_FILE))
    table = read_table(tmp_path / f"train-images{mark}idx3-ubyte")
    np.testing.assert_array_equal(table.features.reshape(-1, *table.image_shape), IMAGES / 255)
    assert table.target.tolist() == LABELS.tolist() and table.has_classes


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (IMAGE_FILE, None, "needs its labels beside it, as t-labels-idx1-ubyte"),
        (IMAGE_FILE[:-1], LABEL_FILE, "cannot be read as an IDX file"),
        (b"<html>", LABEL_FILE, "cannot be read as an IDX file"),
        (IMAGE_FILE, struct.pack(">2I", 2049, 1) + b"\1", "5 rows, but a target"),
    ],
    ids=["no labels", "cut short", "another format", "too few labels"],
)
def test_damaged_idx_files_are_refused(tmp_path, images, labels, message):
    (tmp_path / "t-images-idx3-ubyte").write_bytes(images)
    if labels:
        (tmp_path / "t-labels-idx1-ubyte").write_bytes(labels)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t-images-idx3-ubyte")


def test_images_keep_their_shape_and_the_target_its_type(tmp_path):
    np.savez(tmp_path / "images.npz", X=IMAGES, y=LABELS.astype(float))
    table = read_table(tmp_path / "images.npz")
    assert table.image_shape == (2, 3) and not table.has_classes
    with pytest.raises(InputError, match=r"images of shape \(3, 2\)"):
        read_data_set((IMAGES, LABELS), (IMAGES.swapaxes(1, 2), LABELS))


def test_a_bundled_set_can_be_sliced():
    np.testing.assert_array_equal(read_table("sklearn:iris[-20:]").features, load_iris().data[-20:])
