"""The containers: every way of storing a bag gives the same frames."""

import os
import shutil

import numpy as np
import pytest

from groundqa.errors import FrameError, InputError
from groundqa.geometry.transforms import Pose
from groundqa.sources import cache
from groundqa.sources.formats.ros import BagSource, reader
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.streams import index as message_index
from tests.support import bags
from tests.support.bags import FLAVOURS, Event, scene_events, write_bag
from tests.support.frames import assert_same_frame, assert_shows_scene
from tests.support.requirements import public_data
from tests.support.scenes import LIDAR_FROM_CAMERA, START_TS, scene_image


def data_file(bag):
    return bag if bag.is_file() else next(p for p in bag.iterdir() if p.name != "metadata.yaml")


def assert_holds_scene(source, frames):
    assert source.frame_count == frames
    assert source.warnings == []
    for index in (frames - 1, 0, frames // 2):
        frame = source.load(index)
        assert_shows_scene(frame)
        assert (frame.image_rgb == scene_image(index)).all()


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_every_flavour_is_read_and_none_is_written_to(tmp_path, flavour):
    bag = write_bag(tmp_path / "été 2", scene_events(30), flavour)
    bag = bag.rename(tmp_path / "prise d'été #2?")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert_holds_scene(open_source(bag), 30)
    assert_holds_scene(open_source(data_file(bag)), 30)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("is_ros1", [False, True])
def test_an_mcap_with_no_chunks_or_index_is_read(tmp_path, is_ros1):
    path = bags.write_plain_mcap(tmp_path / "run.mcap", scene_events(3), is_ros1)
    assert_holds_scene(open_source(path), 3)


def test_an_mcap_with_chunks_but_no_summary_is_read(tmp_path):
    path = data_file(write_bag(tmp_path / "run", scene_events(30), "mcap-storage"))
    content = path.read_bytes()
    summary_place = int.from_bytes(content[-28:-20], "little")
    path.write_bytes(content[:summary_place] + content[-37:-28] + bytes(20) + content[-8:])
    assert_holds_scene(open_source(path), 30)


@pytest.mark.parametrize("flavour", ["ros1", "sqlite3", "mcap"])
@pytest.mark.parametrize("name", ["labelled/drive.db", "go2/go2_tf.db"])
def test_a_memory2_recording_rewritten_as_a_bag_gives_the_same_frames(tmp_path, name, flavour):
    original = open_source(public_data(name))
    rewritten = open_source(write_bag(tmp_path / "run", bags.events_of(public_data(name)), flavour))
    assert rewritten.frame_count == original.frame_count
    for index in range(original.frame_count):
        assert_same_frame(rewritten.load(index), original.load(index))


def write_split(folder, flavour, parts):
    """Two frames in each file, and the static transforms in the first alone."""
    folder.mkdir()
    static, *events = scene_events(2 * parts)
    for number in range(parts):
        own = [static] * (number == 0) + events[6 * number : 6 * number + 6]
        part = data_file(write_bag(folder.parent / f"part{number}", own, flavour))
        part.rename(folder / f"run_{number}{''.join(part.suffixes)}")
    return folder


def write_metadata(folder, names, **how):
    files = "".join(f"    - {name}\n" for name in names)
    text = f"rosbag2_bagfile_information:\n  relative_file_paths:\n{files}  version: 5\n"
    (folder / "metadata.yaml").write_text(text, **how)


@pytest.mark.parametrize("flavour", ["ros1", "sqlite3", "mcap", "sqlite3-file"])
def test_static_transforms_in_the_first_file_of_a_split_bag_hold_throughout(tmp_path, flavour):
    assert_holds_scene(open_source(write_split(tmp_path / "run", flavour, 11)), 22)


@pytest.mark.parametrize("how", [{}, {"encoding": "utf-16", "newline": "\r\n"}])
def test_metadata_names_the_files_and_a_missing_one_is_noticed(tmp_path, how):
    folder = write_split(tmp_path / "run", "mcap", 3)
    write_metadata(folder, ["run/run_0.mcap", "run/run_1.mcap"], **how)
    assert_holds_scene(open_source(folder), 4)
    write_metadata(folder, [f"before_renaming_{number}.mcap" for number in range(3)], **how)
    assert_holds_scene(open_source(folder), 6)
    write_metadata(folder, [f"run_{number}.mcap" for number in range(3)], **how)
    (folder / "run_1.mcap").unlink()
    with pytest.raises(InputError, match=r"lacks run_1\.mcap"):
        open_source(folder)


def test_a_folder_of_separate_recordings_is_not_taken_for_one(tmp_path):
    for name in ("lab_0", "street_1"):
        write_bag(tmp_path / name, scene_events(1), "ros1")
    with pytest.raises(InputError, match="name a recording in it"):
        open_source(tmp_path)


def test_a_server_follows_no_link_out_of_a_bag(tmp_path):
    part = data_file(bag := write_bag(tmp_path / "run", scene_events(1)))
    part.symlink_to(part.rename(tmp_path / "elsewhere.mcap"))
    assert open_source(bag).frame_count == 1
    with pytest.raises(InputError, match="links to files outside"):
        open_source(bag, confined=True)


@pytest.mark.parametrize("flavour", ["ros1", "sqlite3", "mcap"])
def test_messages_stored_out_of_order_are_read_in_order(open_bag, flavour):
    assert_holds_scene(open_bag(reversed(list(scene_events(20))), flavour), 20)


@pytest.mark.parametrize(
    ("flavour", "message"),
    [
        ("sqlite3", "truncated"),
        ("mcap-file", "cut short"),
    ],
)
def test_a_truncated_bag_is_refused_with_its_fix(tmp_path, home, flavour, message):
    path = data_file(bag := write_bag(tmp_path / "run", scene_events(3), flavour))
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match=message):
        open_source(bag)
    assert not list(home.glob("cache/recordings/v*"))


@pytest.mark.parametrize("flavour", ["ros1", "sqlite3", "mcap"])
@pytest.mark.parametrize("topic", ["/camera/image_raw", "/points"])
def test_a_damaged_message_fails_its_frame_alone(open_bag, flavour, topic):
    events = [
        event._replace(fields=b"\0\1\0\0" + b"\xff" * 40)
        if (event.topic, event.log_ts) == (topic, START_TS + 0.1)
        else event
        for event in scene_events(3)
    ]
    source = open_bag(events, flavour)
    with pytest.raises(FrameError, match=f"message 1 of {topic} is damaged"):
        source.load(1)
    assert_shows_scene(source.load(0))
    assert_shows_scene(source.load(2))


def test_a_damaged_calibration_is_replaced_only_by_neighbours_that_agree(open_bag):
    def is_damaged(event):
        return event.topic.endswith("info") and event.log_ts in (START_TS + 0.1, START_TS + 0.3)

    source = open_bag(e._replace(fields=b"") if is_damaged(e) else e for e in scene_events(4))
    assert_shows_scene(source.load(1))
    with pytest.raises(FrameError, match="camera_info is damaged"):
        source.load(3)


def test_old_tf_messages_and_appended_fields_are_read_in_ros1(open_bag):
    events = [
        event._replace(
            fields=bags.serialise(event, is_ros1=True) + bytes(4),
            message_type=event.message_type.replace("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"),
        )
        for event in scene_events(2)
    ]
    assert_holds_scene(open_bag(events, "ros1"), 2)


@pytest.mark.parametrize("flavour", ["ros1-lz4", "sqlite3", "mcap"])
def test_a_late_frame_is_reached_without_decoding_those_before_it(open_bag, monkeypatch, flavour):
    source = open_bag(scene_events(100), flavour)
    source.load(0)
    stamps = []

    def decode_and_note(content, topic, ts, decode=reader.decode_message):
        stamps.append((message := decode(content, topic, ts)).stamp)
        return message

    monkeypatch.setattr(reader, "decode_message", decode_and_note)
    source.load(90)
    assert 3 <= len(stamps) <= 5
    assert min(stamps) > START_TS + 8.8


def test_a_bag_is_scanned_once_for_all_processes(tmp_path, monkeypatch):
    bag = write_bag(tmp_path / "run", scene_events(3))
    streams = BagSource.open_log(bag).streams
    monkeypatch.delattr(reader.McapPart, "scan")
    assert BagSource.open_log(bag).streams == streams


def test_the_cache_may_be_deleted_while_a_bag_is_open(tmp_path, home):
    source = open_source(write_split(tmp_path / "run", "mcap-file", 5))
    shutil.rmtree(home / "cache")
    assert_holds_scene(source, 10)


def test_the_cache_drops_its_oldest_entries_but_none_in_use(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 25)
    folders = []
    for key in "abcde":
        folders.append(cache.cached_folder(key, lambda at: (at / "data").write_bytes(bytes(10))))
        if key == "a":
            os.utime(folders[0], (0, 0))
    assert [folder.exists() for folder in folders] == [False, True, True, True, True]


def test_the_fingerprint_covers_the_bag_and_the_calibration_but_not_their_place(tmp_path):
    bag = write_bag(tmp_path / "run", scene_events(3))
    longer = write_bag(tmp_path / "longer", scene_events(4))
    calibration = tmp_path / "rig.yaml"
    fingerprints = {open_source(path).fingerprint for path in (bag, longer)}
    assert open_source(shutil.copytree(bag, tmp_path / "copy")).fingerprint in fingerprints
    for x in (0, 1):
        calibration.write_text(f"camera_from_lidar: [1, 0, 0, {x}, 0, 1, 0, 0, 0, 0, 1, 0]")
        options = RecordingOptions(calibration=str(calibration))
        fingerprints.add(open_source(bag, options).fingerprint)
    assert len(fingerprints) == 4


def test_topics_are_found_by_type_and_several_must_be_chosen_from(open_bag):
    events = list(scene_events(1))
    events += [
        event._replace(topic=event.topic.replace("/camera/", "/rear/").replace("/points", "/map"))
        for event in events[1:]
    ]
    several = (
        r"several image topics: /camera/image_raw, /rear/image_raw; .*--image-topic .*image_topic"
    )
    with pytest.raises(InputError, match=several):
        open_bag(events)
    with pytest.raises(InputError, match=r"/points, /map; .*--cloud-topic .*cloud_topic"):
        open_bag(events, image_topic="/rear/image_raw")
    with pytest.raises(InputError, match=r"no cloud messages on '/scan'.*/points, /map"):
        open_bag(events, image_topic="/rear/image_raw", cloud_topic="/scan")
    source = open_bag(events, image_topic="rear/image_raw", cloud_topic="/map")
    assert source.sensors.camera_infos.name == "/rear/camera_info"
    assert_shows_scene(source.load(0))


def test_a_camera_is_never_given_the_calibration_of_another(open_bag):
    events = [*scene_events(1), Event("/rear/image", START_TS, *bags.raw_image(1, scene_image()))]
    with pytest.raises(InputError, match=r"no CameraInfo for /rear/image; .*--calibration"):
        open_bag(events, image_topic="/rear/image")
    chosen = open_bag(events, image_topic="/rear/image", camera_info_topic="/camera/camera_info")
    assert_shows_scene(chosen.load(0))


def test_depth_images_are_passed_over(open_bag):
    depth = bags.raw_image(START_TS, scene_image()[..., 0].astype("<u2"), "16UC1")
    events = [*scene_events(1), Event("/camera/aligned", START_TS, *depth)]
    assert_shows_scene(open_bag(events).load(0))
    with pytest.raises(FrameError, match="this is a depth image"):
        open_bag(events, image_topic="/camera/aligned").load(0)


@pytest.mark.parametrize("flavour", ["sqlite3", "mcap", "mcap-file"])
def test_a_folder_needs_no_metadata_and_its_file_may_be_renamed(tmp_path, flavour):
    part = data_file(bag := write_bag(tmp_path / "run", scene_events(2), flavour))
    part = part.rename(bag / f"lab{''.join(part.suffixes)}")
    (bag / f"._{part.name}").write_bytes(b"what macOS keeps about the file")
    assert_holds_scene(open_source(bag), 2)
    (bag / "metadata.yaml").unlink()
    assert_holds_scene(open_source(bag), 2)


def test_old_and_new_tf_publishers_share_a_topic(tmp_path):
    _, *events = scene_events(1)
    mounts = (("lidar", "base", Pose()), ("base", "camera", LIDAR_FROM_CAMERA))
    old, new = (Event("/tf", START_TS, *bags.tf((START_TS, *mount))) for mount in mounts)
    events += [old._replace(message_type="tf/msg/tfMessage"), new]
    assert_holds_scene(open_source(write_bag(tmp_path / "run", events, "ros1")), 1)


@pytest.mark.parametrize("robot", ["robot1", "robot2"])
def test_each_robot_is_placed_by_its_own_tf(open_bag, robot):
    events = [event._replace(topic=f"/{robot}{event.topic}") for event in scene_events(1)]
    elsewhere = bags.tf((START_TS, "lidar", "camera", LIDAR_FROM_CAMERA._replace(x=1)))
    events += [Event(f"/{other}/tf_static", START_TS + 1, *elsewhere) for other in ("a", "robot")]
    assert_shows_scene(open_bag(events).load(0))


def test_one_error_lists_the_cameras_and_the_clouds_to_choose_from(open_bag):
    events = list(scene_events(1))
    events += [event._replace(topic=f"/rear{event.topic}") for event in events[1:]]
    with pytest.raises(InputError, match=r"--image-topic.*/rear/points.*--cloud-topic"):
        open_bag(events)


@pytest.mark.parametrize("disorder", [0, 3, 30, 3000])
def test_an_index_is_in_order_however_its_messages_were_stored(tmp_path, monkeypatch, disorder):
    monkeypatch.setattr(message_index, "BATCH_ENTRIES", 8)
    monkeypatch.setattr(message_index, "MAX_MERGED_ENTRIES", 24)
    times = np.arange(300) // 2 + np.random.default_rng(0).integers(disorder + 1, size=300)
    writer = message_index.IndexWriter(tmp_path / "index")
    for place, time in enumerate(times.tolist()):
        writer.add((time, 0, place, 0))
    writer.finish()
    places = message_index.map_index(tmp_path / "index")["place"]
    assert places.tolist() == np.argsort(times, kind="stable").tolist()
