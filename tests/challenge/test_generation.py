import json
import shutil
import zipfile

import pytest

from groundqa.challenge.generation import write_truth
from groundqa.errors import InputError
from groundqa.files.images import decode_image
from tests.support.challenge import (
    COUNT_MUGS,
    DEN,
    FAR_CRATE,
    NEAR_CRATE,
    TIED_MUG,
    object_lines,
    write_den,
)
from tests.support.eval_datasets import read_rows, write_rows

ANSWERS = {
    COUNT_MUGS: 2,
    NEAR_CRATE: {"object_id": 3, "label": "crate"},
    FAR_CRATE: {"object_id": 4, "label": "crate"},
}


@pytest.fixture
def den(tmp_path):
    write_den(tmp_path, scenes=("den", "attic"))
    return tmp_path


def generate(folder, **options):
    return write_truth(folder / "questions.json", folder / "scenes", folder / "gt.jsonl", **options)


def answers(folder):
    return {row["question"]: row["answer"] for row in read_rows(folder / "gt.jsonl")}


def ask_only(folder, **questions):
    (folder / "questions.json").write_text(json.dumps([{"scene": "den", "questions": questions}]))


def test_truth_has_the_scene_list_and_an_explanation(den):
    summary = generate(den)
    assert answers(den) == ANSWERS
    first = read_rows(den / "gt.jsonl")[0]
    assert (first["scene"], first["type"]) == ("den", "numerical")
    assert first["object_list"] == object_lines(DEN)
    assert "mug 1 is on desk 0; mug 2 is on desk 0" in first["explanation"]
    assert (summary.missing_scenes, summary.instructions) == (["attic"], 2)


def test_an_open_question_has_candidates_a_reason_and_a_picture(den):
    (row,) = read_rows(generate(den).review_path)
    assert (row["question"], row["answer"]) == (TIED_MUG, None)
    assert [candidate["object_id"] for candidate in row["candidates"]] == [1, 2]
    assert "nearly tied" in row["reason"]
    picture = decode_image((den / row["picture"]).read_bytes())
    assert (picture[150:] == (213, 90, 0)).all(axis=2).sum() > 200  # the candidates' outlines


def test_answers_typed_into_the_review_file_survive_every_rerun(den):
    review = generate(den).review_path
    review.write_text(review.read_text().replace('"answer": null', '"answer": 2'))
    assert "pass it as --overrides" in generate(den).warnings[0]
    for _ in range(2):
        assert generate(den, overrides_path=review).overridden == 1
        assert answers(den)[TIED_MUG] == {"object_id": 2, "label": "mug"}
    review.write_text(review.read_text() + "{oops")
    with pytest.raises(InputError, match=r"review\.jsonl:2"):
        generate(den)
    assert review.read_text().endswith("{oops")


def test_overrides_beat_the_solver_and_retire_their_pictures(den):
    picture = den / read_rows(generate(den).review_path)[0]["picture"]
    rows = [
        {"scene": "Den", "question": COUNT_MUGS.upper(), "answer": 0, "note": "they are jugs"},
        {"scene": "den", "question": TIED_MUG, "answer": {"object_id": "1"}},
        {"scene": "den", "question": "Find the yeti.", "answer": 1},
    ]
    summary = generate(den, overrides_path=write_rows(den / "mine.jsonl", rows))
    first = read_rows(den / "gt.jsonl")[0]
    assert first["answer"] == 0
    assert "they are jugs. The solver's answer was 2" in first["explanation"]
    assert "mine.jsonl:3" in summary.warnings[0]
    assert read_rows(summary.review_path) == []
    assert not picture.exists()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"scene": "den", "question": TIED_MUG, "answer": 77}, "object 77 is not in"),
        ({"scene": "den", "question": COUNT_MUGS, "answer": True}, "is not a count"),
        ({"scene": "den", "question": COUNT_MUGS, "answer": -1}, "is not a count"),
        ({"scene": "den", "question": COUNT_MUGS}, "answer: this is needed"),
        ({"question": COUNT_MUGS, "answer": 1}, 'add its "scene"'),
        ({"question": COUNT_MUGS, "answer": 1, "format_version": 2}, "upgrade groundqa"),
    ],
)
def test_a_bad_override_changes_nothing(den, row, message):
    generate(den)
    with pytest.raises(InputError, match=rf"mine\.jsonl:1: .*{message}"):
        generate(den, overrides_path=write_rows(den / "mine.jsonl", [row]))
    assert answers(den) == ANSWERS


def test_scenes_are_read_from_zips_and_a_damaged_one_spares_the_rest(den):
    with zipfile.ZipFile(den / "scenes/Den.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(den / "scenes/den/object_list.txt", "den/object_list.txt")
        archive.writestr("__MACOSX/den/._object_list.txt", b"\0\5")
    shutil.rmtree(den / "scenes/den")
    (den / "scenes/attic.zip").write_bytes((den / "scenes/Den.ZIP").read_bytes()[:100])
    (cause,) = generate(den).damaged_scenes
    assert "attic.zip" in cause
    assert answers(den) == ANSWERS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_files_as_editors_save_them(den, encoding):
    objects, questions = den / "scenes/den/object_list.txt", den / "questions.json"
    objects.write_text(objects.read_text().replace('"desk"', "\u201cDESK\u201d").replace(" ", "\t"))
    questions.write_text(questions.read_text().replace('"numerical"', '"Numerical"'))
    for path in (objects, questions):
        path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    generate(den)
    assert answers(den) == ANSWERS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('9 1 2 3 "mug"', "not an object"),
        ('9 1,5 2 3 1 1 1 0 "mug"', "a point for decimals"),
        ('9 nan 2 3 1 1 1 0 "mug"', "not finite"),
        ('9 1 2 3 -1 1 1 0 "mug"', "negative"),
        ('9 1 2 3 1 1 1 0 0 "mug"', "cannot read the label"),
        ('9 1 2 3 1 1 1 0 "mu', "cannot read the label"),
        ('2 1 2 3 1 1 1 0 "mug"', "also on line 3"),
    ],
)
def test_a_bad_object_line_is_named(den, line, message):
    with (den / "scenes/den/object_list.txt").open("a") as file:
        file.write(f"\n{line}\n")
    with pytest.raises(InputError, match=rf"object_list\.txt:8: .*{message}"):
        generate(den)
    assert not (den / "gt.jsonl").exists()


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ({"numeric": ["How many?"]}, "questions.numeric: unknown key"),
        ({"numerical": [" "]}, "numerical.0: the text is empty"),
        ({"numerical": ["x" * 2001]}, "at most 2000 characters"),
        ({"instruction_following": ["Go."]}, "no numerical or object_reference question"),
    ],
)
def test_a_bad_question_list_is_refused(den, questions, message):
    ask_only(den, **questions)
    with pytest.raises(InputError, match=message):
        generate(den)


def test_question_text_is_kept_as_it_is_and_any_text_can_be_drawn(den):
    odd = "  how MANY mugs\u00a0are on the desk "
    ask_only(den, numerical=[odd, odd, "\u4f55\u500b\uff1f\x1b"])
    assert len(generate(den).flagged) == 1
    assert [(row["question"], row["answer"]) for row in read_rows(den / "gt.jsonl")] == [(odd, 2)]


def test_no_input_is_overwritten(den):
    with pytest.raises(InputError, match="also an input"):
        write_truth(den / "questions.json", den / "scenes", den / "questions.json")


def test_vla3d_gives_colours_rooms_and_edges_but_only_for_the_same_objects(den):
    folder = den / "vla/Unity/den"
    folder.mkdir(parents=True)
    (folder / "den_object_result.csv").write_text(
        "object_id,region_id,raw_label,object_color_r1,object_color_g1,object_color_b1,"
        "object_color_scheme1,object_color_scheme_percentage1,object_color_scheme2\n"
        "0,0,desk,_,_,_,_,_\n1,0,mug,128,0,0,maroon,0.9,_\n2,1,mug,0,0,255,blue,1\n"
        "3,-1,piano,255,0,0,red,1\n"
    )
    (folder / "den_region_result.csv").write_text("region_id,region_label\n0,study\n1,hall\n")
    graph = {"regions": {"0": {"relationships": {"on": {"0": ["1", "3"]}}}}}
    (folder / "den_scene_graph.json").write_text(json.dumps(graph))
    finds = ["Find the red mug on the desk", "Find the mug in the hall", "Find the red crate"]
    ask_only(den, object_reference=finds, numerical=["How many crates are on the desk?"])
    summary = generate(den, vla3d_dir=den / "vla")
    count, red_mug, hall_mug = read_rows(den / "gt.jsonl")
    assert (count["answer"], red_mug["answer"]["object_id"], hall_mug["answer"]["object_id"]) == (
        0,
        1,
        2,
    )
    assert "the scene graph has this edge" in red_mug["explanation"]
    assert "lacks 3 of the scene's 6 objects" in summary.warnings[0]
