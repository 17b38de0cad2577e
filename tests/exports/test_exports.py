import base64
import hashlib
import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

from groundqa.dataset.cases import load_cases
from groundqa.dataset.exports.export import FORMATS, export_dataset
from groundqa.dataset.exports.selection import Selection
from groundqa.dataset.prompts import prompt_for_case
from groundqa.errors import InputError
from groundqa.evaluation import Target, evaluate_predictions
from groundqa.questions.wording import COUNTS
from tests.support.cli import groundqa
from tests.support.eval_datasets import (
    add_measured_cases,
    frame_jpeg,
    read_rows,
    review,
    write_dataset,
    write_rows,
    write_split,
)


def export_one(selection, target, output):
    [path] = export_dataset(selection, target, output)
    return path


@pytest.fixture
def dataset(tmp_path):
    root = write_dataset(tmp_path / "office", frames=2)
    write_rows(root / "audit/run.json", [{"schema_version": 1, "recording": "private"}])
    cases = read_rows(root / "cases.jsonl")
    write_rows(root / "cases.jsonl", [case | {"note": "private"} for case in cases])
    return root


@pytest.mark.parametrize("split", [None, "validation"])
def test_datasets_loads_the_imagefolder(dataset, tmp_path, monkeypatch, split):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    if split:
        write_split(dataset, split, ["go2-1-count", "go2-1-direction"])
    output = export_one(Selection(dataset, split), "hf", tmp_path / "out")
    rows = datasets.load_dataset("imagefolder", data_dir=output, cache_dir=str(tmp_path / "cache"))
    assert rows.num_rows == ({split: 2} if split else {"test": 6})
    last = rows[split or "test"][-1]
    assert (last["id"], last["answer"], last["family"]) == ("go2-1-count", "1-2", "visible_count")
    assert (last["choices"][0], last["image"].size) == ("0", (32, 24))


@pytest.mark.parametrize("name", ["out", "my out.jsonl"])
def test_inspect_loads_its_samples(dataset, tmp_path, name):
    from inspect_ai.dataset import json_dataset

    samples = json_dataset(str(export_one(Selection(dataset), "inspect", tmp_path / name)))
    image, text = samples[4].input[0].content
    assert (len(samples), samples[4].id, samples[4].target) == (6, "go2-1-direction", "B")
    assert samples[4].choices == ["left", "center", "right"]
    assert text.text == "Where is the chair in the image?"
    assert Path(image.image).read_bytes() == frame_jpeg(1)


def test_pandas_reads_the_tsv(dataset, tmp_path):
    table = pd.read_csv(
        export_one(Selection(dataset), "vlmevalkit", tmp_path / "out.tsv"), sep="\t"
    )
    assert list(table["index"]) == list(range(6))
    assert list(table.loc[5, "A":"category"]) == [*COUNTS, "B", "visible_count"]
    assert base64.b64decode(table.image[5]) == frame_jpeg(1)
    assert pd.isna(table.C[0])


def test_awkward_texts_survive_pandas_and_spreadsheets(tmp_path):
    choices = ["None", "N/A", "1.50", "true", "=1+1", 'a\t"b"\nc', "007", "7"]
    questions = {"long": ("Which?", choices), "short": ("Lit?", ["yes", "no"])}
    dataset = write_dataset(tmp_path / "odd", frames=1, questions=questions)
    table = pd.read_csv(export_one(Selection(dataset), "vlmevalkit", tmp_path / "out"), sep="\t")
    assert [cell.strip() for cell in table.loc[0, "A":"H"]] == choices
    assert not table.E[0].startswith("=")


def test_llava_is_one_array_and_images_of_one_name_stay_apart(dataset, tmp_path):
    (dataset / "other").mkdir()
    (dataset / "other/frame-000000.jpg").write_bytes(frame_jpeg(9))
    cases = read_rows(dataset / "cases.jsonl")
    cases[5] |= {"image": "other/frame-000000.jpg", "question": "How many in <image>?"}
    write_rows(dataset / "cases.jsonl", cases)
    result = groundqa("export", dataset, "--format", "llava", "--output", tmp_path / "out.json")
    rows = json.loads(Path(result.stdout.strip()).read_text())
    images = [(tmp_path / row["image"]).read_bytes() for row in rows]
    assert images == [frame_jpeg(frame) for frame in (0, 0, 0, 1, 1, 9)]
    human, gpt = rows[5]["conversations"]
    assert human["value"].startswith("<image>\nQuestion: How many")
    assert human["value"].count("<image>") == 1
    assert gpt == {"from": "gpt", "value": "B"}


@pytest.mark.parametrize("target", FORMATS)
def test_nothing_private_is_exported_and_nothing_is_replaced(dataset, tmp_path, target):
    export_one(Selection(dataset), target, tmp_path / "out")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files if b"private" in path.read_bytes()]
    with pytest.raises(InputError, match="already exists"):
        export_one(Selection(dataset), target, tmp_path / "out")


def test_a_file_has_the_suffix_that_its_reader_expects(dataset, tmp_path):
    with pytest.raises(InputError, match=r"inspect is read from a \.jsonl file"):
        export_one(Selection(dataset), "inspect", tmp_path / "out.json")
    export_one(Selection(dataset), "inspect", tmp_path / "out.jsonl")
    assert export_one(Selection(dataset), "vlmevalkit", tmp_path / "out.tsv").is_file()


def test_a_broken_dataset_leaves_no_export(dataset, tmp_path):
    (dataset / "assets/frame-000001.jpg").unlink()
    with pytest.raises(InputError, match=r"cases\.jsonl:4"):
        export_one(Selection(dataset), "hf", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [dataset]


def test_one_export_holds_train_and_test_with_a_card_and_a_task(dataset, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    add_measured_cases(dataset)
    write_split(dataset, "train", ["go2-0-count", "go2-0-presence", "go2-1-presence"])
    write_split(dataset, "test", ["number", "point", "pair"])
    review(dataset, "go2-0-count", "wrong", "8+", drawn_from=2)
    review(dataset, "go2-0-presence", "wrong")
    output = tmp_path / "out"
    result = groundqa("export", dataset, "--format=hf", "--output", output, "--license=CC-BY-4.0")
    assert "unassigned holds the 3 cases" in result.stderr
    cache = str(tmp_path / "cache")
    assert datasets.load_dataset("imagefolder", data_dir=output, cache_dir=cache).keys() == {
        "train",
        "test",
    }
    rows = datasets.load_dataset(str(output), cache_dir=cache)
    assert rows.num_rows == {"train": 2, "test": 3, "unassigned": 3}
    assert list(rows["train"]["answer"]) == ["8+", "no"]
    assert list(rows["test"]["prompt"]) == [
        prompt_for_case(dataset, c) for c in load_cases(dataset, "test")
    ]
    card = (output / "README.md").read_text()
    assert yaml.safe_load(card.split("---")[1])["license"] == "cc-by-4.0"
    assert "| `visible_count` | `train` | 1 |" in card
    assert "accuracy of the generated labels at\n0.0%" in card

    task = yaml.safe_load((output / "lmms/task.yaml").read_text().replace("!function", ""))
    monkeypatch.chdir(output)
    loaded = datasets.load_dataset(task["dataset_path"], cache_dir=cache, **task["dataset_kwargs"])
    number, point, pair = loaded[task["test_split"]]
    task_utils = SimpleNamespace(**runpy.run_path("lmms/utils.py"))
    assert [len(task_utils.doc_to_visual(doc)) for doc in (number, pair)] == [1, 2]
    assert task_utils.process_results(point, [point["reply"]]) == {"score": 1}


SCORE_WITHOUT_GROUNDQA = """
import json, runpy, sys
sys.modules.update(dict.fromkeys(["groundqa", "inflection", "numpy", "pydantic"]))
score = runpy.run_path("lmms/utils.py")["process_results"]
print([score(doc, [reply])["score"] for doc, reply in json.load(sys.stdin)])
"""


@pytest.mark.parametrize(
    ("points", "point"),
    [("pixels", [12, 8]), ("unit", [0.391, 0.354]), ("thousand-yx", [354, 391])],
)
def test_the_lmms_task_scores_as_we_do_without_groundqa(dataset, tmp_path, points, point):
    output = tmp_path / "out"
    groundqa(
        "export", add_measured_cases(dataset), "--format=hf", "--points", points, "--output", output
    )
    docs = {row["id"]: row for row in read_rows(output / "test/metadata.jsonl")}
    assert json.loads(docs["point"]["reply"]) == point
    replies = {
        "go2-0-presence": "Answer: A",
        "go2-0-direction": "A door is on the left.",
        "go2-1-count": "<think>Three?</think>There are two chairs.",
        "number": '{"answer": 300, "unit": "cm"}',
        "pair": "0.8 - 1 m",
        "point": json.dumps([{"point_2d": point, "label": "chair"}]),
    }
    theirs = subprocess.check_output(
        [sys.executable, "-c", SCORE_WITHOUT_GROUNDQA],
        input=json.dumps([(docs[id], reply) for id, reply in replies.items()]).encode(),
        cwd=output,
    )
    rows = [{"id": id, "answer": reply} for id, reply in replies.items()]
    ours = evaluate_predictions(
        Target(dataset, None, False, tmp_path / "ours"),
        write_rows(tmp_path / "replies.jsonl", rows),
        blind=False,
        points=points,
    )
    scores = {row["id"]: row["score"] for row in read_rows(ours.evaluation / "results.jsonl")}
    assert json.loads(theirs) == [scores[id] for id in replies] == [1, 0, 1, 0.7, 0, 1]


def test_llava_gives_image_one_type_so_that_datasets_loads_it(dataset, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    index = export_one(Selection(add_measured_cases(dataset)), "llava", tmp_path / "out")
    assert {type(row["image"]) for row in json.loads(index.read_text())} == {list}
    rows = datasets.load_dataset("json", data_files=str(index), cache_dir=str(tmp_path / "cache"))
    assert [len(images) for images in rows["train"]["image"]] == [1] * 8 + [2]


def test_a_choice_over_several_images_has_them_in_order_and_says_so(dataset, tmp_path):
    from inspect_ai.dataset import json_dataset

    first, *rest = read_rows(dataset / "cases.jsonl")
    images = ["assets/frame-000001.jpg", first["image"]]
    write_rows(dataset / "cases.jsonl", [first | {"images": images}, *rest])
    asked = f"{first['question']}\nThe images are in order, from first to last."
    shown = [frame_jpeg(1), frame_jpeg(0)]

    sample = json_dataset(str(export_one(Selection(dataset), "inspect", tmp_path / "i")))[0]
    *pictures, text = sample.input[0].content
    assert ([Path(one.image).read_bytes() for one in pictures], text.text) == (shown, asked)
    row = pd.read_csv(export_one(Selection(dataset), "vlmevalkit", tmp_path / "v"), sep="\t").loc[0]
    assert ([*map(base64.b64decode, json.loads(row.image))], row.question) == (shown, asked)


def test_numbers_points_and_pairs_go_where_the_format_holds_them(dataset, tmp_path):
    from inspect_ai.dataset import json_dataset

    selection = Selection(add_measured_cases(dataset))
    *_, number, point, pair = json_dataset(str(export_one(selection, "inspect", tmp_path / "i")))
    assert (number.target, number.choices, len(pair.input[0].content)) == ("2.5", None, 3)
    assert (tmp_path / "i" / point.metadata["mask"]).is_file()
    *_, point, pair = json.loads(export_one(selection, "llava", tmp_path / "l").read_text())
    assert point["conversations"][1]["value"] == "[12, 8]"
    assert pair["conversations"][0]["value"].count("<image>") == len(pair["image"]) == 2
    assert selection.notes() == []

    table = pd.read_csv(export_one(selection, "vlmevalkit", tmp_path / "v"), sep="\t")
    assert table.image_path.nunique() == 2
    assert table.image_path[5] == f"{hashlib.sha256(frame_jpeg(1)).hexdigest()}.jpg"
    assert selection.notes() == [
        "Left out 2 of the cases: VLMEvalKit's format cannot hold a number.",
        "Left out 1 of the cases: VLMEvalKit's format cannot hold a point.",
    ]
