"""Cases with several images: counts, endpoints that take fewer, and cases that always fail."""

from contextlib import suppress

import pytest

from groundqa.chat.image_limits import image_limit_in
from groundqa.dataset.cases import Case, Choice, Number, write_cases
from groundqa.errors import InputError, Outage
from groundqa.scoring.advice import warnings_of
from groundqa.scoring.replies.counts import read_count
from groundqa.scoring.rounds import is_finished
from tests.scoring.running import evaluate, frame_of, perfect
from tests.support import cli
from tests.support.chat_server import Status, images_of, text_of
from tests.support.eval_datasets import frame_jpeg, write_dataset

HOW_MANY = "How many different chairs appear in these images?"
PICTURES = [f"assets/frame-{frame:06d}.jpg" for frame in range(8)]


def write_views(root, image_counts, answer=None):
    write_dataset(root, frames=8)
    answers = [Choice(side, ("left", "right")) for side in ("left", "right")]
    write_cases(
        root,
        [
            Case(f"case-{n}", tuple(PICTURES[:count]), HOW_MANY, answer or answers[n % 2])
            for n, count in enumerate(image_counts)
        ],
    )
    return root


@pytest.mark.parametrize(
    ("reply", "count"),
    [
        ("3", 3),
        ("Three.", 3),
        ("Fourteen", 14),
        ("None.", 0),
        ("There are no chairs in these images.", 0),
        ("There are 4 different chairs in these 8 images.", 4),
        ("Across the five images I can see three wooden dining chairs.", 3),
        ("I see 2 chairs and 1 table.", 2),
        ("Chairs: 5", 5),
        ('{"count": 6}', 6),
        ("Number of different chairs: 2\nConfidence: 0.9", 2),
        ("Image 1 shows 2 chairs. Image 2 shows 2 chairs, one of them new. So 3 in total.", 3),
        ("Image 1: 2 chairs\nImage 2: 3 chairs\nTotal: 4", 4),
        ("The first image has two chairs and the last image one chair, so 2 + 1 = 3.", 3),
        ("4. Two chairs are at the table and two chairs by the wall.", 4),
        ("There are 3 different chairs (one chair appears in images 2 and 3).", 3),
        ("<think>maybe 5 chairs</think>\\boxed{4}", 4),
        ("There are 2 chairs. Wait, 3 chairs.", 3),
        ("Image 1 shows 2 chairs and image 2 shows 2 chairs.", None),
        ("In images 1, 2 and 3 there is a chair.", None),
        ("There are 2 chairs in each image.", None),
        ("There are two chairs by the table and another by the door.", None),
        ("At least 3 chairs.", None),
        ("3 or 4", None),
        ("3-4 chairs", None),
        ("twenty-one", None),
        ("There are not 3 chairs.", None),
        ("I cannot tell from these 8 images.", None),
        ("I see 2 tables.", None),
        ("2.5 m", None),
    ],
)
def test_a_count_is_the_replys_total(reply, count):
    assert read_count(reply, HOW_MANY) == count


def test_a_count_is_asked_over_all_its_images_and_scored_by_relative_accuracy(tmp_path):
    dataset = write_views(tmp_path / "d", [8], Number(5, "count"))
    summary, [request] = evaluate(tmp_path / "e", dataset, ["In 8 images I see four chairs."])
    assert len(set(images_of(request))) == len({frame_jpeg(frame) for frame in range(8)}) == 8
    assert text_of(request).endswith("first to last.\nAnswer with one whole number.")
    assert summary.score == 0.7  # 20% off is within the tolerances from 20% to 50%


@pytest.mark.parametrize(
    ("error", "limit"),
    [
        ("At most 1 image(s) may be provided in one request.", 1),
        ("At most 4 image(s) may be provided in one prompt. Set `--limit-mm-per-prompt`", 4),
        ("You set image=2 (or defaulted to 1) in `--limit-mm-per-prompt`, but passed 6", 2),
        ("Image count 6 exceeds limit 3 per request.", 3),
        ("Too many images provided.  This model supports up to 5 images", 5),
        ("this model only supports one image while more than one image requested", 1),
        ("Total number of images exceeds the maximum allowed of 4.", 4),
        ("Too many images in request. Max is 2.", 2),
        ("Too many images in request: 6 images provided, but it supports a maximum of 3 images", 3),
        ("Too many images.", 5),
        ("At most 0 image(s) may be provided in one request.", None),
        ("This model supports up to 20 images of 5 MB each", None),
        ("The prompt may hold at most 4 image tokens", None),
        ("This model's maximum context length is 4096 tokens.", None),
    ],
)
def test_an_endpoints_limit_is_read_from_its_error(error, limit):
    assert image_limit_in(error, sent=6) == limit


def taking(most, status=400, says="At most {} image(s) may be provided in one request."):
    return lambda body: Status(status, says.format(most)) if images_of(body)[most:] else "left"


@pytest.mark.parametrize(
    ("script", "refusals"),
    [(taking(2), 1), (taking(2, 500), 1), (taking(2, says="Too many images."), 2)],
)
def test_an_endpoint_that_takes_fewer_images_is_scored_on_the_rest(tmp_path, script, refusals):
    dataset, folder = write_views(tmp_path / "d", [1, 4, 2, 8, 3, 3] * 3), tmp_path / "e"
    summary, requests = evaluate(folder, dataset, script)
    assert len(requests) <= 6 + refusals
    assert (summary.total, summary.too_many_images, summary.max_images) == (6, 12, 2)
    assert (summary.errored, summary.missing, summary.accuracy) == (0, 0, 1)
    assert sum("at most 2 images" in warning.text for warning in warnings_of(summary)) == 1
    assert is_finished(folder)
    summary, requests = evaluate(folder, dataset, taking(8))
    assert (summary.total, summary.too_many_images, len(requests)) == (18, 0, 12)


def test_a_candidate_that_refuses_cases_does_not_pass_the_check_for_regressions(tmp_path):
    dataset = write_views(tmp_path / "d", [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 8] * 4)
    for most in (8, 6):
        evaluate(tmp_path / str(most), dataset, taking(most))
    result = cli.groundqa("compare", tmp_path / "8", tmp_path / "6", "--fail-on-regression")
    assert "B refused the cases with more images than 6" in result.stderr
    assert (result.returncode, "that only B refused" in result.stderr) == (2, True)


def test_an_endpoint_that_takes_no_case_is_told_how_to(tmp_path):
    with pytest.raises(InputError, match=r"every case has more images than the 1 .* --limit-mm"):
        evaluate(tmp_path / "e", write_views(tmp_path / "d", [2, 3]), taking(1))


def test_cases_that_always_fail_on_the_server_end_the_round(tmp_path):
    dataset, folder = write_dataset(tmp_path / "d", frames=8), tmp_path / "e"

    def script(body):
        return Status(500, "out of memory") if 2 <= frame_of(body) < 7 else perfect(body)

    summary, _ = evaluate(folder, dataset, script)
    assert (summary.correct, summary.errored, is_finished(folder)) == (9, 15, False)
    evaluate(folder, dataset, script)
    assert is_finished(folder)


def test_an_endpoint_that_is_down_never_ends_the_round(tmp_path):
    dataset, folder = write_dataset(tmp_path / "d", frames=8), tmp_path / "e"
    answered = iter(range(6))
    with pytest.raises(Outage):
        evaluate(
            folder, dataset, lambda _: "no" if next(answered, None) is not None else Status(502)
        )
    for _ in range(4):
        with suppress(Outage):
            evaluate(folder, dataset, [Status(502)])
    assert not is_finished(folder)
