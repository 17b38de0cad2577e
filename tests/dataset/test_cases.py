import json
import random

import pytest

from groundqa.dataset.cases import Number, Point, load_cases
from groundqa.dataset.validation import validate
from groundqa.errors import InputError
from tests.support.eval_datasets import add_measured_cases, read_rows, write_dataset, write_rows


def edit_second_row(path, **changes):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    rows[1].update({key: rows[0][key] if new is ... else new for key, new in changes.items()})
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("cases", {"id": ...}, "repeated from line 1"),
        ("cases", {"id": "new"}, "has no label"),
        ("cases", {"question": 3}, '"question" must be a string'),
        ("cases", {"choices": ["a"]}, "from 2 to 26"),
        ("cases", {"choices": ["Yes", "yes."]}, "the same"),
        ("cases", {"image": "assets/none.jpg"}, "is missing"),
        ("cases", {"image": "../scene.db"}, "outside the dataset"),
        ("cases", {"image": "link.jpg"}, "outside the dataset"),
        ("cases", {"image": "a\0b"}, "not a usable path"),
        ("labels", {"id": ...}, "is repeated"),
        ("labels", {"answer": "maybe"}, "not among the choices"),
    ],
)
def test_a_fault_is_named_by_file_and_line(dataset, name, changes, message):
    (dataset / "link.jpg").symlink_to(dataset.parent / "scene.db")
    edit_second_row(dataset / f"{name}.jsonl", **changes)
    with pytest.raises(InputError, match=f"{name}.jsonl:2: .*{message}"):
        load_cases(dataset)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_files_saved_by_windows_read_the_same(dataset, encoding):
    clean = load_cases(dataset)
    first, second = [case for case in clean if case.family == "presence"][:2]
    (dataset / "splits/two.txt").write_text(f"{second.id}\n{first.id}\n")
    for path in (*dataset.glob("*.jsonl"), dataset / "splits/two.txt"):
        text = path.read_text().replace("\n", "\r\n\r\n").replace("assets/", "assets\\\\")
        path.write_bytes(text.encode(encoding))
    assert load_cases(dataset) == clean
    assert load_cases(dataset, "two") == [first, second]


@pytest.mark.parametrize("seed", range(10))
def test_the_lists_may_be_in_any_order_and_details_may_be_few(tmp_path, seed):
    root, rng = write_dataset(tmp_path, frames=5), random.Random(seed)
    details = [{"id": case.id, "frame_index": n} for n, case in enumerate(load_cases(root))]
    details = [row for row in details if rng.random() < 0.7]
    write_rows(root / "details.jsonl", details)
    in_order, labels = load_cases(root), read_rows(root / "labels.jsonl")
    details.append({"id": "no case's"})
    for name, rows in (("labels", labels), ("details", details)):
        write_rows(root / f"{name}.jsonl", rng.sample(rows, len(rows)))
    assert load_cases(root) == in_order
    for extra, message in ((rng.choice(labels), "is repeated"), ({"id": "x"}, "is not in cases")):
        write_rows(root / "labels.jsonl", rng.sample([*labels, extra], len(labels) + 1))
        with pytest.raises(InputError, match=message):
            load_cases(root)


def test_an_unknown_split_lists_the_known_ones(dataset):
    with pytest.raises(InputError, match="it has: balanced"):
        load_cases(dataset, "../labels")


def test_validation_finds_edited_labels_and_swapped_images(dataset):
    edit_second_row(dataset / "labels.jsonl", answer="8+")
    (dataset / "assets/frame-000001.jpg").write_bytes(b"not a picture")
    undecodable, edited, swapped = validate(dataset).problems
    assert "cannot be decoded" in undecodable
    assert "differs from its audit record" in edited
    assert "not the image that was measured" in swapped


def test_the_family_comes_from_the_details_then_the_case_then_the_text(tmp_path):
    root = write_dataset(tmp_path, frames=1)
    rows = read_rows(root / "cases.jsonl")
    rows[0]["family"] = rows[1]["family"] = "mine"
    write_rows(root / "cases.jsonl", rows)
    known = {"family": "told", "recording": "a.db", "frame_index": 0, "range_m": 1.5}
    write_rows(root / "details.jsonl", [{"id": rows[0]["id"], "objects": ["chair"], **known}])
    first, second, third = load_cases(root)
    assert {key: getattr(first, key) for key in known} == known
    assert first.objects == ("chair",)
    assert (second.family, third.family) == ("mine", "visible_count")


def test_the_ability_comes_from_the_details_then_the_family(tmp_path):
    root = write_dataset(tmp_path, frames=1)
    first, second, _ = (row["id"] for row in read_rows(root / "cases.jsonl"))
    details = [{"id": first, "ability": "Memory"}, {"id": second, "family": "mine", "ability": 3}]
    write_rows(root / "details.jsonl", details)
    assert [(case.ability, case.is_spatial) for case in load_cases(root)] == [
        ("memory", True),
        ("other", True),
        ("recognition", False),
    ]


def test_numbers_points_and_two_images_are_read(tmp_path):
    *_, number, point, pair = load_cases(add_measured_cases(write_dataset(tmp_path)))
    assert (number.answer, number.choices) == (Number(2.5, "m"), ())
    assert point.answer == Point((12, 8), "masks/point.png")
    assert pair.images == ("assets/frame-000000.jpg", pair.image)


@pytest.mark.parametrize(
    ("name", "case_id", "changes", "message"),
    [
        ("cases", "number", {"answer_type": "box"}, '"choice", "number" or "point"'),
        ("cases", "pair", {"images": "a.jpg"}, "a list of paths"),
        ("cases", "pair", {"image": "assets/frame-000000.jpg"}, "the last of"),
        *[("labels", "number", {"answer": bad}, "above zero") for bad in (0, -1, "far", True)],
        ("labels", "number", {"answer": float("nan")}, "above zero"),
        ("labels", "point", {"answer": [1, 2, 3]}, "in pixels"),
        ("labels", "point", {"mask": "../point.png"}, "outside the dataset"),
        ("labels", "point", {"mask": None}, '"mask" must be'),
    ],
)
def test_a_faulty_number_point_or_pair_is_named(tmp_path, name, case_id, changes, message):
    path = add_measured_cases(write_dataset(tmp_path)) / f"{name}.jsonl"
    write_rows(path, [row | changes if row["id"] == case_id else row for row in read_rows(path)])
    with pytest.raises(InputError, match=rf"{name}.jsonl:\d+: .*{message}"):
        load_cases(tmp_path)
