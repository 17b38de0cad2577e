import json
from dataclasses import replace

import pytest

from groundqa.dataset import layout, places
from groundqa.dataset.cases import load_cases
from groundqa.dataset.merge import merge_datasets
from groundqa.dataset.partitions import read_partitions
from groundqa.dataset.place_split import split_by_place
from groundqa.dataset.places import cluster_cases
from tests.support.cli import groundqa
from tests.support.eval_datasets import write_split
from tests.support.places import room_picture, write_corridor, write_rooms

WALK = [0, 0, 0.5, 1, 1, 1.5, 2, 2, 2.5, 3, 3, 3.5, 4, 4, 0, 0]


def counts(cases, root):
    clusters = cluster_cases(cases, root)
    return len(set(clusters["unit"])), len(set(clusters["place"]))


def test_sixty_unrelated_rooms_are_sixty_places(tmp_path):
    assert counts(write_rooms(tmp_path, map(room_picture, range(60))), tmp_path) == (60, 60)


@pytest.mark.parametrize(
    "again",
    [room_picture(3, shift_px=3), room_picture(3, brightness=0.6), room_picture(3)[:, ::-1]],
    ids=["from a step away", "darker", "mirrored"],
)
def test_a_room_visited_twice_is_one(tmp_path, again):
    assert counts(write_rooms(tmp_path, [*map(room_picture, range(9)), again]), tmp_path) == (9, 9)


@pytest.mark.parametrize("looked_at", [1000, 10])
def test_a_slow_pan_is_one_place_with_few_scenes(tmp_path, monkeypatch, looked_at):
    monkeypatch.setattr(places, "MAX_PICTURES", looked_at)
    cases = write_rooms(tmp_path, [room_picture(0, shift_px) for shift_px in range(30)])
    scenes, rooms = counts(cases, tmp_path)
    assert (scenes < 8, rooms) == (True, 1)


def test_without_the_dataset_a_recording_is_one_place_in_stretches(tmp_path):
    cases = write_rooms(tmp_path, map(room_picture, range(25)))
    assert counts(cases, None) == (5, 1)
    assert counts([replace(case, frame_index=None) for case in cases], None) == (5, 1)


def test_a_twin_with_a_picture_of_its_own_shares_its_originals_clusters(tmp_path):
    cases = write_rooms(tmp_path, map(room_picture, range(2)))
    original, other = (
        replace(case, images=(f"{case.id}.png",), frame_index=None) for case in cases[::3]
    )
    clusters = cluster_cases([replace(other, twin_of=original.id), original], tmp_path)
    assert clusters[0] == clusters[1]


def test_with_a_map_cases_cluster_by_object_however_often_it_is_visited(tmp_path):
    cases, _ = write_corridor(tmp_path, WALK)
    assert counts(cases, tmp_path) == (5, 5)


def test_a_merge_keeps_each_sources_map_and_joins_the_rooms_that_they_share(tmp_path):
    write_corridor(tmp_path / "walk", WALK)
    write_rooms(tmp_path / "stills", map(room_picture, (3, 100, 101)))
    merge_datasets([tmp_path / "walk", tmp_path / "stills"], tmp_path / "both")
    assert counts(load_cases(tmp_path / "both"), tmp_path / "both") == (8, 7)


def test_a_split_by_place_shows_no_object_on_both_sides(tmp_path):
    cases, recording = write_corridor(tmp_path, WALK)
    made = json.loads(groundqa("split", tmp_path, "--test-share", "0.3", "--json").stdout)
    sides = [load_cases(tmp_path, name) for name in ("train", "test")]
    assert [made["train"], made["test"]] == list(map(len, sides))
    assert made["between"] == len(cases) - sum(map(len, sides)) < 0.4 * len(cases)
    assert 0.2 < made["test"] / (made["train"] + made["test"]) < 0.4
    train, test = (
        {one.id for case in side for at in case.frame_indices for one, _ in recording.views_in(at)}
        for side in sides
    )
    assert not train & test
    assert all(any(case.twin_of for case in side) for side in sides)


def test_places_keep_their_side_as_the_dataset_grows(tmp_path):
    write_rooms(tmp_path, map(room_picture, range(10)))
    assert split_by_place(tmp_path, 0.2).test == 6
    before = read_partitions(tmp_path)
    write_rooms(tmp_path, map(room_picture, range(20)))
    assert split_by_place(tmp_path, 0.2).test == 12
    assert before.items() <= read_partitions(tmp_path).items()


def test_a_video_without_poses_is_not_split_where_the_camera_merely_turned(tmp_path):
    write_rooms(tmp_path, [room_picture(n // 6, n % 6) for n in range(24)])
    assert "with poses" in split_by_place(tmp_path, 0.2).problem
    assert not (tmp_path / "splits").exists()


def test_a_split_of_the_users_own_is_never_replaced(tmp_path):
    write_rooms(tmp_path, map(room_picture, range(5)))
    write_split(tmp_path, "test", ["0-presence"])
    assert "remove splits/test.txt" in split_by_place(tmp_path, 0.2).problem
    assert layout.split_path(tmp_path, "test").read_text() == "0-presence\n"
