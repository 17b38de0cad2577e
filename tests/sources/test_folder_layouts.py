"""RGB-D folders as data sets and capture tools leave them."""

import json

import numpy as np
import pytest

from groundqa.errors import FrameError, InputError
from groundqa.geometry.transforms import Pose
from groundqa.sources.locate import list_recordings
from groundqa.sources.registry import RecordingOptions, open_source
from tests.support import folders, scenes
from tests.support.folders import box_ranges_m, write_image, write_rgbd_folder

BARE_K = "160 0 96\n0 160 64\n0 0 1\n"
TRUE_RANGES = pytest.approx(scenes.RANGES_M, abs=0.01)
POSES = [
    Pose(0.1 * step, 0.2, 1, 0, np.sin(0.1 * step), 0, np.cos(0.1 * step)) for step in range(3)
]
# The scene does not move with these poses, so they are taken as they are.
UNCHECKED = RecordingOptions(check_placement=False)


def write_frames(folder, colour, depth, pose=None, numbers=(0, 1, 2)):
    depth_mm = (folders.scene_depth_m() * 1000).round().astype(np.uint16)
    for index, number in enumerate(numbers):
        write_image(folder / colour.format(number), scenes.scene_image(index))
        write_image(folder / depth.format(number), depth_mm)
        if pose:
            (path := folder / pose.format(number)).parent.mkdir(exist_ok=True)
            np.savetxt(path, POSES[index].matrix())
    return folder


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def pose_lines(*keys, poses=POSES):
    rows = [(key, *pose) for key, pose in zip(keys, poses, strict=False)] if keys else poses
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def positions(folder):
    """How far along x each frame's pose is, in steps."""
    source = open_source(folder, UNCHECKED)
    poses = map(source.pose, range(source.frame_count))
    return [None if pose is None else round(pose[0, 3] * 10, 3) for pose in poses]


@pytest.mark.parametrize(
    ("colour", "depth", "pose", "lens"),
    [
        ("color/{}.png", "depth/{}.png", "pose/{}.txt", "intrinsic/intrinsic_color.txt"),
        ("Images/img_{:04}.PNG", "Depth/depth_{}.png", "poses/{:06}.txt", "K.txt"),
        ("s/frame-{:06}.color.png", "s/frame-{:06}.depth.png", "s/frame-{:06}.pose.txt", "cam.txt"),
        ("{}_rgb.png", "{}_depth.png", "{}_pose.txt", "whatever.txt"),
        ("results/frame{:06}.png", "results/depth{:06}.png", "results/pose{}.txt", "lens.txt"),
    ],
)
def test_each_layout_gives_the_frames_with_their_ranges_and_poses(
    tmp_path, colour, depth, pose, lens
):
    folder = write_frames(tmp_path / "scan", colour, depth, pose, numbers=(2, 10, 11))
    write_text(folder / lens, BARE_K)
    write_text(folder / "notes.txt", "Taken on a rainy day: 3 frames")
    assert list_recordings([tmp_path]) == [folder]
    source = open_source(folder, UNCHECKED, confined=True)
    assert (source.frame_count, source.warnings) == (3, [])
    for index in range(3):
        frame = source.load(index)
        assert np.array_equal(frame.image_rgb, scenes.scene_image(index))
        assert box_ranges_m(frame) == TRUE_RANGES
        np.testing.assert_allclose(frame.world_from_camera, POSES[index].matrix(), atol=1e-9)


def test_labels_among_the_frames_are_no_colour_images(tmp_path):
    write_frames(tmp_path, "frame{}.png", "depth{}.png")
    write_image(tmp_path / "label0.png", scenes.scene_image())
    write_text(tmp_path / "K.txt", BARE_K)
    assert open_source(tmp_path).frame_count == 3


def test_each_of_several_sequences_is_a_recording_with_the_lens_above_it(tmp_path):
    for name in ("seq-01", "seq-02"):
        write_frames(tmp_path / name, "frame-{}.color.png", "frame-{}.depth.png")
    write_text(tmp_path / "camera-intrinsics.txt", BARE_K)
    assert box_ranges_m(open_source(tmp_path / "seq-02").load(0)) == TRUE_RANGES
    with pytest.raises(InputError, match="name a recording in it, such as seq-01 or seq-02"):
        open_source(tmp_path)
    with pytest.raises(InputError, match=r"no camera\.yaml or other file with a lens"):
        open_source(tmp_path / "seq-02", confined=True)


def test_a_database_that_lies_in_the_folder_does_not_hide_it(tmp_path):
    scenes.write_scene_recording(write_rgbd_folder(tmp_path) / "source.db")
    assert open_source(tmp_path).title == "RGB-D folder"


def test_two_lenses_are_not_chosen_between(tmp_path):
    write_frames(tmp_path, "rgb/{}.png", "depth/{}.png")
    write_text(tmp_path / "camera_left.txt", BARE_K)
    write_text(tmp_path / "camera_right.txt", BARE_K.replace("96", "97"))
    with pytest.raises(InputError, match=r"left\.txt and camera_right\.txt hold different lenses"):
        open_source(tmp_path)


def test_depth_of_another_shape_is_read_through_its_own_lens(tmp_path):
    write_rgbd_folder(tmp_path, ["0"])
    wider_m = np.pad(folders.scene_depth_m(), ((0, 0), (40, 40)))
    write_image(tmp_path / "depth/0.png", (wider_m * 1000).round().astype(np.uint16))
    write_text(tmp_path / "intrinsic/intrinsic_depth.txt", BARE_K.replace("96", "136"))
    assert box_ranges_m(open_source(tmp_path).load(0)) == TRUE_RANGES
    write_text(tmp_path / "extrinsic_depth.txt", "1 0 0 0.05\n0 1 0 0\n0 0 1 0\n0 0 0 1")
    assert "by extrinsic_depth.txt" in open_source(tmp_path).load(0).no_cloud_reason


def test_depth_of_the_colours_size_is_aligned_whatever_its_own_lens(tmp_path):
    write_text(write_rgbd_folder(tmp_path) / "intrinsics_depth.txt", BARE_K.replace("160", "100"))
    assert box_ranges_m(open_source(tmp_path).load(0)) == TRUE_RANGES


@pytest.mark.parametrize(("units_per_m", "dtype"), [(1, "f4"), (1, ">f8"), (1000, "u2")])
def test_depth_may_be_numpys_files(tmp_path, units_per_m, dtype):
    (write_rgbd_folder(tmp_path, ["0", "1"]) / "depth/1.png").unlink()
    (tmp_path / "depth/0.png").unlink()
    np.save(tmp_path / "depth/0.npy", np.array([{"pickled": True}]))
    np.save(tmp_path / "depth/1.npy", (folders.scene_depth_m() * units_per_m).astype(dtype, "F"))
    assert box_ranges_m(open_source(tmp_path).load(1)) == TRUE_RANGES
    with pytest.raises(FrameError, match="not an image of floats or 16-bit integers"):
        open_source(tmp_path).load(0)


def test_files_that_are_named_by_time_are_matched_by_time(tmp_path):
    times_ns = [1_700_000_000_000_000_000 + step * 100_000_000 for step in range(3)]
    write_frames(tmp_path, "rgb/{}.png", "depth/{}.png", numbers=times_ns)
    for ns in times_ns:
        (tmp_path / f"depth/{ns}.png").rename(tmp_path / f"depth/{ns + 4_000_000}.png")
    write_text(tmp_path / "K.txt", BARE_K)
    write_text(tmp_path / "trajectory.txt", pose_lines(1.7e9, 1.7e9 + 0.2, 1.7e9 + 0.4))
    frame = open_source(tmp_path, UNCHECKED).load(1)
    assert (frame.image_ts - 1.7e9, frame.cloud.ts - 1.7e9) == pytest.approx((0.1, 0.104), abs=1e-5)
    assert positions(tmp_path) == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        ("123", pose_lines(), [0, 1, 2]),
        ("02", pose_lines(), [0, 2]),
        ("012", pose_lines(2, 0, 1), [1, 2, 0]),
        ("123", pose_lines(0, 1, 2), [0, 1, 2]),
        ("0123", pose_lines(1, 2, 3), [None, 0, 1, 2]),
        ("012", pose_lines(5.1, 5.2, 5.3), [0, 1, 2]),
        ("012", pose_lines(poses=[POSES[0], ["nan"] * 7, POSES[2]]), [0, None, 2]),
    ],
)
def test_each_frame_gets_its_own_line_of_a_pose_file(tmp_path, names, text, expected):
    write_text(write_rgbd_folder(tmp_path, names) / "poses.txt", text)
    assert positions(tmp_path) == expected


@pytest.mark.parametrize(
    ("names", "files", "cause"),
    [
        ("0123", {"poses.txt": pose_lines()}, "has 3 for 4 frames"),
        ("12", {"poses.txt": pose_lines()}, "has 3 for 2 frames"),
        ("012", {"poses.txt": pose_lines(), "traj.txt": pose_lines()}, "keep one"),
        ("01", {"poses.txt": "1 2 3\n4 5 6"}, "poses.txt:1: 3 numbers are no pose"),
        ("01", {"pose/0.txt": "1 2 3", "pose/1.txt": "4 5 6"}, "0.txt:1: 3 numbers are no pose"),
    ],
)
def test_doubtful_poses_are_left_out_with_the_cause_and_ranges_stay(tmp_path, names, files, cause):
    write_rgbd_folder(tmp_path, names)
    for name, text in files.items():
        write_text(tmp_path / name, text)
    source = open_source(tmp_path)
    assert positions(tmp_path) == [None] * len(names)
    assert cause in source.warnings[0]
    assert box_ranges_m(source.load(0)) == TRUE_RANGES


def test_a_negative_fy_turns_y_down_in_the_lens_and_in_the_poses(tmp_path):
    write_rgbd_folder(tmp_path, ["0"])
    write_text(tmp_path / "camera.yaml", "camera_matrix: [160, 0, 96, 0, -160, 64, 0, 0, 1]")
    write_text(tmp_path / "pose.txt", "1 2 3 0.6 0 0 0.8")
    frame = open_source(tmp_path, UNCHECKED).load(0)
    assert frame.camera.fy == 160
    np.testing.assert_allclose(frame.world_from_camera, Pose(1, -2, 3, -0.6, 0, 0, 0.8).matrix())


def test_the_fingerprint_follows_the_poses(tmp_path):
    fingerprints = set()
    for text in (pose_lines(), pose_lines(poses=POSES[::-1]) + "\n"):
        write_text(write_rgbd_folder(tmp_path) / "poses.txt", text)
        fingerprints.add(open_source(tmp_path).fingerprint)
    assert len(fingerprints) == 2


@pytest.mark.parametrize(
    ("file", "lack"),
    [
        ("color/0.png", "has color/ but no depth images"),
        ("depth/0.png", "has depth/ but no colour images"),
        ("frame-0.color.png", "has frame-0.color.png but no depth images"),
        ("image_2/0.png", "has image_2 but no velodyne"),
        ("holiday.png", "a folder needs rgb/ and depth/"),
    ],
)
def test_an_unknown_folder_is_told_what_it_lacks(tmp_path, file, lack):
    write_image(tmp_path / file, scenes.scene_image())
    with pytest.raises(InputError, match=lack):
        open_source(tmp_path)


@pytest.mark.parametrize("factor", [0.75, 1.25, 1.5])
def test_a_bare_lens_for_images_of_another_size_is_refused(tmp_path, factor):
    write_frames(tmp_path, "rgb/{}.png", "depth/{}.png")
    np.savetxt(tmp_path / "K.txt", factor * np.array([[160, 160, 96, 64]]))
    with pytest.raises(FrameError, match="needs its own width and height"):
        open_source(tmp_path).load(0)


def test_aligned_depth_wins_over_the_raw_depth_beside_it(tmp_path):
    write_frames(tmp_path, "rgb/{}.png", "aligned_depth/{}.png")
    write_image(tmp_path / "depth/0.png", np.full((128, 192), 900, np.uint16))
    write_text(tmp_path / "K.txt", BARE_K)
    assert box_ranges_m(open_source(tmp_path).load(0)) == TRUE_RANGES


def test_a_coloured_picture_of_depth_is_no_frame(tmp_path):
    write_frames(tmp_path, "{}_color.png", "{}_depth.png")
    write_image(tmp_path / "0_depth_colormap.png", scenes.scene_image())
    write_text(tmp_path / "K.txt", BARE_K)
    assert open_source(tmp_path).frame_count == 3


def test_millimetres_that_were_cast_to_floats_stay_millimetres(tmp_path):
    write_image(tmp_path / "rgb/0.png", scenes.scene_image())
    (tmp_path / "depth").mkdir()
    np.save(tmp_path / "depth/0.npy", (folders.scene_depth_m() * 1000).round())
    write_text(tmp_path / "K.txt", BARE_K)
    assert box_ranges_m(open_source(tmp_path).load(0)) == TRUE_RANGES


K = np.array([[160, 0, 96], [0, 160, 64], [0, 0, 1]])
MATRICES = np.array([pose.matrix() for pose in POSES])


@pytest.mark.parametrize(
    "files",
    [
        {"intrinsics.npy": K, "poses.npy": MATRICES},
        {"K.npy": K, **{f"poses/{index}.npy": MATRICES[index] for index in range(3)}},
        {"K.txt": BARE_K, "poses.txt": pose_lines(), "poses.npy": MATRICES, "sensor.csv": "a,b"},
        {"camera_matrix.csv": BARE_K.replace(" ", ","), "traj.npy": np.array(POSES)},
        {
            "lens.txt": "fx = 160\nfy = 160\ncx=96\ncy=64",
            "poses.txt": pose_lines("cam0/2.png", "cam0/1.png", "cam0/0.png", poses=POSES[::-1]),
        },
    ],
)
def test_lenses_and_poses_are_read_as_scripts_save_them(tmp_path, files):
    write_frames(tmp_path, "rgb/{}.png", "depth/{}.png")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (write_text if isinstance(content, str) else np.save)(tmp_path / name, content)
    assert positions(tmp_path) == [0, 1, 2]
    assert open_source(tmp_path, UNCHECKED).load(0).camera.fx == 160


def test_pickled_poses_are_not_loaded(tmp_path):
    write_frames(tmp_path, "rgb/{}.png", "depth/{}.png")
    write_text(tmp_path / "K.txt", BARE_K)
    np.save(tmp_path / "poses.npy", {"0": MATRICES[0]})
    assert "is no array of numbers" in open_source(tmp_path).warnings[0]


def test_nerfstudios_transforms_give_the_lens_and_the_poses(tmp_path):
    write_frames(tmp_path, "images/frame_{}.png", "depth/frame_{}.png")
    written = (pose.matrix() @ np.diag([1, -1, -1, 1]) for pose in POSES[:2])
    frames = [
        {"file_path": f"./images/frame_{at}.png", "transform_matrix": pose.tolist()}
        for at, pose in enumerate(written)
    ]
    lens = {"camera_model": "OPENCV", "fl_x": 160, "fl_y": 160, "cx": 96, "cy": 64, "k1": 0}
    write_text(tmp_path / "transforms.json", json.dumps(lens | {"frames": frames[::-1]}))
    assert positions(tmp_path) == [0, 1, None]
    assert open_source(tmp_path, UNCHECKED).pose(1) == pytest.approx(POSES[1].matrix())
    write_text(tmp_path / "transforms.json", json.dumps(lens | {"frames": [{}]}))
    assert "each with a file_path" in open_source(tmp_path, UNCHECKED).warnings[0]


def test_extrinsics_are_read_once_their_direction_is_given(tmp_path):
    write_frames(tmp_path, "rgb/{}.png", "depth/{}.png", "extrinsics/{}.txt")
    write_text(tmp_path / "K.txt", BARE_K)
    assert "give --pose-convention opencv-inverted" in open_source(tmp_path, UNCHECKED).warnings[0]
    options = UNCHECKED.model_copy(update={"pose_convention": "opencv-inverted"})
    assert open_source(tmp_path, options).pose(1) == pytest.approx(POSES[1].inverse().matrix())
