import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from groundqa.geometry.camera import Pinhole
from groundqa.geometry.projection import project
from groundqa.geometry.visibility import visible_points
from groundqa.observation.gates import Gates
from groundqa.observation.ranging import RangeFinder
from groundqa.sources.registry import open_source
from groundqa.spec import Grounding
from tests.support.go2 import GO2_FILES, true_mask
from tests.support.requirements import public_data

CAMERA = Pinhole(500, 500, 320, 240, 640, 480)


def visible(points, camera_from_cloud=None):
    transform = np.eye(4) if camera_from_cloud is None else camera_from_cloud
    return visible_points(project(points, transform, CAMERA), CAMERA)


def grid(xs, ys, zs):
    return np.stack(np.meshgrid(xs, ys, zs), axis=-1).reshape(-1, 3)


@given(st.integers(0, 2**32))
def test_projection_keeps_the_nearest_point_in_each_pixel(seed):
    points = np.random.default_rng(seed).uniform((-3, -3, -1), (3, 3, 4), (400, 3))
    nearest = {}
    for index in np.argsort(-points[:, 2]):
        x, y, z = points[index]
        pixel = (np.floor(8 * x / z + 5), np.floor(9 * y / z + 4))
        if z >= 0.01 and 0 <= pixel[0] < 10 and 0 <= pixel[1] < 8:
            nearest[pixel] = index
    projection = project(points, np.eye(4), Pinhole(8, 9, 5, 4, 10, 8))
    assert (
        dict(zip(map(tuple, projection.pixel_uv), projection.point_index, strict=True)) == nearest
    )


@given(st.floats(1.8, 3), st.sampled_from([0.02, 0.05, 0.1]), st.floats(0, 90))
def test_a_voxel_panel_hides_the_wall_behind_it_and_no_more(depth_m, voxel_m, roll_deg):
    across, wide = np.arange(-0.4, 0.401, voxel_m), np.arange(-2, 2, voxel_m)
    panel, wall = grid(across, across, [depth_m]), grid(wide, wide, [4.0])
    roll = np.eye(4)
    roll[:3, :3] = Rotation.from_euler("z", roll_deg, degrees=True).as_matrix()
    points = np.vstack([panel, wall])
    kept = set(visible(points, roll).point_index)
    projection = project(points, roll, CAMERA)
    # A surface near the image's edge is taken to run on past it.
    in_view = projection.point_index[(np.abs(projection.pixel_uv - (320, 240)) < 130).all(axis=1)]
    off_axis_m = np.abs(points[in_view, :2]).max(axis=1) * depth_m / 4
    on_wall = in_view >= len(panel)
    assert kept >= set(in_view[~on_wall | (off_axis_m > 0.45)])
    assert not kept & set(in_view[on_wall & (off_axis_m < 0.38 - voxel_m)])


def test_a_surface_seen_at_a_slant_does_not_hide_itself():
    floor = grid(np.arange(-3, 3, 0.05), [0.8], np.arange(0.2, 3.2, 0.05))
    assert len(visible(floor)) >= 0.98 * len(project(floor, np.eye(4), CAMERA))


@pytest.mark.parametrize(("step_x", "step_y"), [(0.003, 0.007), (0.002, 0.002)])
def test_scans_and_dense_depth_lose_only_what_peeks_from_behind(step_x, step_y):
    rays = grid(np.arange(-0.4, 0.4, step_x), np.arange(-0.2, 0.2, step_y), [1.0])
    on_car = (np.abs(rays[:, :2]) < 0.1).all(axis=1)
    scene = rays * np.where(on_car, 8, 30)[:, None]
    peeking = (rays[(np.abs(rays[:, :2]) < 0.08).all(axis=1)][::7] + np.eye(3)[1] * step_y / 2) * 30
    kept = visible(np.vstack([scene, peeking])).point_index
    assert kept.max() < len(scene)
    assert len(kept) >= 0.95 * len(project(scene, np.eye(4), CAMERA))


@pytest.mark.parametrize("count", [0, 1, 4, 5])
def test_tiny_clouds_pass(count):
    assert len(visible(grid(np.arange(count) / 10, [0], [2.0]))) == count


@pytest.mark.parametrize("name", GO2_FILES)
def test_go2_ranges_are_true_with_careful_gates_and_too_far_with_literal_ones(name):
    expected = json.loads(public_data(f"go2/{name}.expected.json").read_text())
    facts = expected["frames"][1]
    frame = open_source(public_data(f"go2/{name}.db")).load(facts["index"])
    for box_name, box in facts["objects"].items():
        mask = true_mask(expected, facts, box_name)
        careful, literal = (
            RangeFinder(frame.cloud, frame.camera, Gates.named(gates, Grounding())).measure(mask)
            for gates in ("careful", "literal")
        )
        assert careful.range_m == pytest.approx(box["true_median_range_m"], abs=0.05)
        assert literal.range_m > box["true_median_range_m"] + 0.2
