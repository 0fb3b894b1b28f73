from itertools import permutations, product

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from howsure.images.grids import Grid

ORIENTATIONS = ["".join(p) for axes in permutations(["LR", "AP", "SI"]) for p in product(*axes)]
TILT = Rotation.from_euler("xyz", [10, -20, 15], degrees=True).as_matrix()
GRID = Grid((4, 5, 7), from_matvec(TILT @ np.diag([-0.7, 1.1, 3]), [10, -20, 30]))


def places(grid):
    return apply_affine(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1))


def test_each_of_the_48_turns_leaves_every_voxel_in_its_place_and_can_be_undone():
    for orientation in ORIENTATIONS:
        turned = GRID.turned(orientation)
        assert turned.orientation == orientation
        np.testing.assert_allclose(GRID.turn(places(GRID), orientation), places(turned))
        np.testing.assert_allclose(turned.turn(places(turned), GRID.orientation), places(GRID))
        assert GRID.mismatch(turned) is None


def test_rounding_is_no_mismatch():
    assert GRID.mismatch(Grid(GRID.shape, GRID.affine.round(4))) is None


def test_a_mismatch_is_described():
    grid = Grid((100, 5, 7), np.eye(4))
    assert grid.mismatch(Grid((100, 5, 8), np.eye(4))) == "100 × 5 × 8 voxels against 100 × 5 × 7"
    stretched = Grid(grid.shape, np.diag([1.001, 1, 1, 1]))
    assert grid.mismatch(stretched) == "offset by up to (0.099, 0, 0) mm"


def test_a_reversed_axis_with_an_unchanged_origin_is_a_mismatch():
    grid = Grid((4, 5, 7), np.eye(4))
    assert (
        grid.mismatch(Grid(grid.shape, np.diag([1, -1, 1, 1]))) == "offset by up to (0, -4, 0) mm"
    )
