"""Whatever is exported or downloaded, a trainer cannot take test cases for training cases."""

import json
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from tests.support.cli import groundqa
from tests.support.eval_datasets import read_rows, write_dataset, write_split

pytestmark = pytest.mark.slow  # each test starts the command

SEEN = {"seen": ("Is there a chair in the image?", ["yes", "no"])}
INDEXES = {
    "hf": "metadata.jsonl",
    "inspect": "samples.jsonl",
    "vlmevalkit": "dataset.tsv",
    "llava": "conversations.json",
}


def ids(*frames):
    return [f"go2-{frame}-seen" for frame in frames]


def ids_in(index):
    if index.suffix == ".tsv":
        return list(pd.read_csv(index, sep="\t").id)
    rows = json.loads(index.read_text()) if index.suffix == ".json" else read_rows(index)
    assert all(
        (index.parent / row[key]).is_file()
        for row in rows
        for key in row.keys() & {"image", "file_name"}
    )
    return [row["id"] for row in rows]


def exported(dataset, target, *options):
    output = dataset.with_name("out")
    result = groundqa("export", dataset, "--format", target, "--output", output, *options)
    assert result.returncode == 0, result.stderr
    return {index.parent.name: ids_in(index) for index in output.rglob(INDEXES[target])}


@pytest.fixture
def dataset(tmp_path):
    """Frame 2 is listed in both train and validation, and frame 5 in no split."""
    root = write_dataset(tmp_path / "lab", 6, SEEN)
    splits = {"train": ids(0, 1, 2), "validation": ids(2), "test": ids(3, 4), "hard": ids(0, 4)}
    for name, listed in splits.items():
        write_split(root, name, listed)
    return root


@pytest.mark.parametrize("target", INDEXES)
def test_every_case_is_in_one_splits_folder(dataset, target):
    assert exported(dataset, target) == {
        "train": ids(0, 1),
        "validation": ids(2),
        "test": ids(3, 4),
        "unassigned": ids(5),
    }


def test_a_split_across_train_and_test_is_divided_too(dataset):
    assert exported(dataset, "llava", "--split=hard") == {"train": ids(0), "test": ids(4)}


def test_train_alone_holds_no_case_that_is_held_out(dataset):
    assert exported(dataset, "llava", "--split=train") == {"out": ids(0, 1)}


def test_a_file_becomes_one_for_each_split(dataset, tmp_path):
    arguments = ["export", dataset, "--format=llava", "--split=hard", "--output", "lab.json"]
    paths = map(Path, groundqa(*arguments, cwd=tmp_path).stdout.splitlines())
    assert {path.name: ids_in(path) for path in paths} == {
        "lab-train.json": ids(0),
        "lab-test.json": ids(4),
    }
    assert "lab-train.json already exists" in groundqa(*arguments, cwd=tmp_path).stderr


def test_an_export_is_named_after_its_dataset_and_split(dataset, tmp_path):
    result = groundqa("export", dataset, "--format=llava", "--split=test,hard", cwd=tmp_path)
    assert Path(result.stdout.strip()) == tmp_path / "lab-test-hard-llava/conversations.json"


def test_an_uploaded_merge_record_is_only_text_in_the_card(dataset):
    markup = "`<img src=x>\n\n# [link](https://example.com) | **bold** \\"
    texts = dict.fromkeys(("name", "split", "recording"), markup)
    sources = [{**texts, "models": {markup: markup, "": ""}}]
    counts = dict.fromkeys(("case_count", "frame_count", "leaked_images", "leaked_cases"), 0)
    record = {
        "format_version": 2,
        "groundqa_version": markup,
        "sources": sources,
        "splits": {},
        **counts,
    }
    (dataset / "audit").mkdir()
    (dataset / "audit/merge.json").write_text(json.dumps(record))
    exported(dataset.rename(dataset.with_name("[link](x) <img>")), "hf", "--license", markup)
    page = MarkdownIt("js-default", {"html": True}).render(
        dataset.with_name("out").joinpath("README.md").read_text()
    )
    assert not [tag for tag in ("<img", "<a ", "<strong") if tag in page]
    assert page.count("<h1") == 1
    assert page.count("&lt;img src=x&gt;") == 6
