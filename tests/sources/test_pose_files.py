import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from groundqa.errors import InputError
from groundqa.geometry.transforms import Pose
from groundqa.sources.pose_files import read_poses


def line(values, separator=" "):
    return separator.join(map(str, np.ravel(values).tolist())) + "\n"


def lines(matrix):
    return "".join(map(line, matrix))


EUROC = "#timestamp [ns], p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], v_RS_R_x [m s^-1]\n"  # noqa: E501
# Each form's header, and how it writes the pose numbered n.
FORMS = {
    "quaternion": ("", lambda n, p: line(p)),
    "TUM": ("# ground truth\n# timestamp tx ty tz qx qy qz qw\n", lambda n, p: line([n, *p])),
    "scalar first": (
        "My run\nqw;qx;qy;qz;x;y;z\n",
        lambda n, p: line([p[6], *p[3:6], *p[:3]], ";"),
    ),
    "a row of units": (
        "qw,qx,qy,qz,posX,posY,posZ,time\n-,-,-,-,m,m,m,s\n",
        lambda n, p: line([p[6], *p[3:6], *p[:3], n], ","),
    ),
    "EuRoC": (EUROC, lambda n, p: line([n, *p[:3], p[6], *p[3:6], 9], ",")),
    "KITTI": ("", lambda n, p: line(p.matrix()[:3])),
    "flat 4x4": ("", lambda n, p: line(p.matrix())),
    "numbered 4x4": ("", lambda n, p: f"{n} {line(p.matrix())}"),
    "column by column": ("", lambda n, p: line(p.matrix().T)),
    "stacked 4x4": ("", lambda n, p: lines(p.matrix()) + "\n"),
    "stacked 3x4": ("", lambda n, p: lines(p.matrix()[:3])),
    "Redwood": ("", lambda n, p: f"{n} {n} {n + 1}\n{lines(p.matrix())}"),
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=10, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), count=st.integers(1, 4))
def test_each_form_gives_the_poses_that_were_written(tmp_path_factory, form, seed, count):
    random = np.random.default_rng(seed)
    quaternions = Rotation.from_rotvec(random.normal(size=(count, 3))).as_quat()
    poses = [Pose(*random.normal(size=3), *quaternion) for quaternion in quaternions]
    header, write = FORMS[form]
    path = tmp_path_factory.mktemp("poses") / "poses.txt"
    path.write_text(header + "".join(write(number, pose) for number, pose in enumerate(poses)))
    table = read_poses(path)
    assert len(table) == count
    for row, pose in enumerate(poses):
        np.testing.assert_allclose(table.matrix(row), pose.matrix(), atol=1e-9)


@pytest.mark.parametrize("lost", ["-inf", "nan", "0", "-1.#INF", "-nan(ind)", "7"])
def test_a_lost_pose_costs_only_its_own_line(tmp_path, lost):
    (path := tmp_path / "poses.txt").write_text(line(np.eye(4)) + line([lost] * 16))
    table = read_poses(path)
    assert (table.matrix(0).tolist(), table.matrix(1)) == (np.eye(4).tolist(), None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5 0 0 0 0 0 1", "1: .*a point for decimals"),
        ("0;0;0,5;0;0;0;1", "1: .*a point for decimals"),
        ("0 0 0 0 0 0 1\n0 0 0 0 0 1", "2: expected 7 numbers as in line 1"),
        ("n/a 0 0 0 0 0 1\n0 0 0 0 0 0 1", "1: expected only numbers"),
        ("1 0 0 0 5 6 7", "1: .*name the columns"),
        (line(2 * np.eye(4)[:3]), "1: this holds no unit quaternion or rotation"),
        (lines(np.eye(4)) + "1 0 0 0", "5: expected 4 lines of 4 numbers"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_line(tmp_path, text, cause):
    (path := tmp_path / "poses.txt").write_text(text)
    with pytest.raises(InputError, match=f"poses.txt:{cause}"):
        read_poses(path)
