"""Forms, uploads, signing in and evidence, in Chromium on an API that runs in this process."""

import itertools
import json
import re
import threading
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from groundqa.questions.registry import choose_families
from groundqa.sources.checks.findings import Finding
from groundqa.spec import MAX_SPEC_CHARS, RunSpec
from groundqa_common.db.tables import Batch
from groundqa_eval.tick_logs import service
from groundqa_worker import frames
from tests.sources.test_distinct import source_of, view
from tests.support import tick_logs as logs
from tests.support.browser import watched_page
from tests.support.challenge import COUNT_MUGS, NEAR_CRATE, truth_row
from tests.support.cluster import scene_spec
from tests.support.dashboard import expect_text, field, paste_spec, press
from tests.support.furnished import FurnishedPerception
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

CALIBRATION = "camera_from_lidar: {translation: [0, 0, 0], rotation_xyzw: [0.5, -0.5, 0.5, 0.5]}"
TRUTH = json.dumps(truth_row(COUNT_MUGS, 2)) + "\n"
PREDICTION = json.dumps({"question": COUNT_MUGS, "prediction": logs.count(2)}) + "\n"


@pytest.fixture
def page(api, browser, user):
    """Signed in, on the new-run form."""
    with watched_page(browser) as page:
        page.goto(f"{api.url}/#token={user.token}")
        page.get_by_role("link", name="New run").click()
        expect(field(page, "Stride")).to_be_visible()
        yield page
        # Chromium logs every refused request, and most of these tests make one.
        page.problems[:] = [one for one in page.problems if "status of 4" not in one]


def go(page, api, path):
    page.goto(f"{api.url}/#/{path}")


def expect_error(page, label, text):
    expect(field(page, label)).to_have_attribute("aria-invalid", "true")
    expect(field(page, label)).to_have_accessible_description(re.compile(text))


def start(page):
    """The spec that the form sends."""
    with page.expect_request(lambda sent: sent.url.endswith("/runs")) as sent:
        press(page, "Start the run")
    assert sent.value.response().status == 202, sent.value.response().text()
    expect(page).to_have_url(re.compile(r"#/runs/[0-9a-f]{16}"))
    return sent.value.post_data_json


def file(name, content):
    content = content.encode() if isinstance(content, str) else content
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def upload(page, key, name, content):
    page.locator(f"[data-for={key}]").set_input_files(file(name, content))


def hold(page, pattern):
    """The uploads to this address wait in the list until the test lets them go."""
    held = []
    page.route(
        pattern,
        lambda route: route.fallback() if route.request.method == "GET" else held.append(route),
    )
    return held


def finished_run(api, user, **spec):
    run = user.post("/runs", json=spec).raise_for_status().json()
    api.work()
    return run["id"]


def test_a_spec_never_picks_a_namesake_of_its_recording(page, api, user):
    user.put("/recordings/run.db", content=api.recording.read_bytes())
    paste_spec(page, "recording: day2/run.db")
    expect_text(page, "4 frames will be made")
    assert start(page) == {"recording": "day2/run.db"}
    expect_text(page, "day2/run.db")

    run_id = page.url.rpartition("/")[2]
    go(page, api, f"runs/new?like={run_id}")
    expect(field(page, "Recording")).to_have_value("day2/run.db")
    for label in ("Stop before", "Objects", "Stride"):
        expect(field(page, label)).to_have_value("")

    paste_spec(page, "recording: day3/run.db")
    expect_error(page, "Recording", "This server has no 'day3/run.db'")


def test_a_reused_spec_keeps_a_recording_that_an_upload_now_hides(page, api, user):
    run_id = finished_run(api, user, **scene_spec("first", 2))
    user.put("/recordings/scene.db", content=(api.recording.parent / "day2/run.db").read_bytes())
    go(page, api, f"runs/new?like={run_id}")
    expect(field(page, "Stop before")).to_have_value("2")
    expect_text(page, "This run writes to your dataset “first”, which has 2 frames")
    assert start(page)["recording"] == str(api.recording)


def test_start_waits_for_an_upload_even_after_a_visit_to_another_page(page, api):
    field(page, "Recording").select_option("scene.db")
    held = hold(page, "**/recordings/new.db")
    upload(page, "recording", "new.db", api.recording.read_bytes())
    page.get_by_role("link", name="Tick logs").click()
    page.go_back()
    press(page, "Start the run")
    expect_error(page, "Recording", "Wait until new.db is uploaded")
    held[0].continue_()
    expect(field(page, "Recording")).to_have_value("new.db")
    expect(page.locator("[aria-invalid]")).to_have_count(0)
    expect(page.get_by_role("button", name="Upload…")).to_be_enabled()
    paste_spec(page, "recording: new")
    assert start(page) == {"recording": "new.db"}


def test_ticking_a_found_name_fills_objects(page, api, monkeypatch):
    monkeypatch.setattr(frames, "_perception", lambda _: FurnishedPerception())
    field(page, "Recording").select_option("scene.db")
    field(page, "Objects").fill("Table, dog")
    press(page, "Find objects")
    expect(page.locator("form .progress")).to_be_visible()
    api.work()
    expect(field(page, "table")).to_be_checked()
    expect(page.locator(".found-names img").first).to_have_js_property("naturalHeight", 160)
    field(page, "chair").check()
    field(page, "table").uncheck()
    assert start(page) == {"recording": "scene.db", "objects": ["dog", "chair"]}


def test_a_pasted_spec_fills_the_form_and_marks_each_mistake(page):
    spec = {"recording": "scene", "objects": ["box, blue", "chair"], "stride": 0, "colour": "red"}
    paste_spec(
        page,
        json.dumps(spec | {"start_index": "soon", "gates": "lax", "families": ["presence", "x"]}),
    )
    expect_error(page, "Stride", "Give 1 or more")
    expect_error(page, "First frame", "Give a whole number")
    expect_error(page, "Gates", "Give 'careful' or 'literal'")
    expect_error(page, "Families", "there is none such: x")
    expect_text(page, "colour: left out")

    field(page, "Stride").fill("2")
    expect(page.get_by_text("colour: left out")).to_be_hidden()
    expect(field(page, "Stride")).not_to_have_attribute("aria-invalid", "true")
    field(page, "First frame").fill("")
    field(page, "Gates").select_option("Careful")
    meant = {"recording": "scene.db", "objects": ["box, blue", "chair"], "stride": 2}
    assert start(page) == meant | {"families": ["presence"]}


def test_the_form_says_which_of_a_pasted_group_the_recording_cannot_answer(page, user):
    forecast = page.locator(".forecast")
    paste_spec(page, "recording: scene\nobjects: [cup]\nfamilies: [views]")
    expect_error(page, "Families", "relative_direction can give no case: .* no poses")
    paste_spec(page, "recording: scene\nobjects: [cup]\nfamilies: [default, views]\nmap: false")
    expect(forecast.locator(".notice.warn")).to_contain_text("turn “Object map” on")
    assert start(page)["families"] == choose_families(["default", "views"])
    expect_text(page, "relative_direction can give no case")
    refusal = user.post("/runs", json=scene_spec("none", 4, families=["views"]))
    assert (refusal.status_code, refusal.json()["field"]) == (422, "families")


def test_the_forecast_is_the_servers_plan(page, api, user):
    name, forecast = "rosbag2_2024.05.01-10_30", page.locator(".forecast")
    source_of(api.recording.with_name(name), [view()])
    paste_spec(page, f"recording: {name}")
    expect(forecast).to_contain_text("1 frame will be made")
    run = user.post("/runs", json={"recording": name, "objects": ["cup"]}).json()
    expect(forecast).to_contain_text(f"the new dataset “{Path(run['output']).name}”")

    paste_spec(page, "recording: scene\nfamilies: [presence, camera_turn]")
    expect(forecast.locator(".notice.warn")).to_contain_text("camera_turn")

    finished_run(api, user, **scene_spec("held", 2))
    paste_spec(page, json.dumps(scene_spec("held", 5)))
    expect(forecast).to_contain_text("3 frames will be made. The dataset already holds 2 of those")
    field(page, "First frame").fill("-5")
    expect(forecast).to_have_text("First frame: give 0 or more")
    field(page, "First frame").fill("")
    field(page, "Objects").fill("dog")
    expect(forecast).to_have_text(re.compile("^Dataset name: cannot resume held.*“Dataset name”$"))


def test_all_of_a_specs_faults_come_at_once(page):
    faults = {
        "start_index": (99, "past the end"),
        "stride": (0, "1 or more"),
        "author_model": ("nobody", "nobody"),
        "image_topic": ("/eye", "/eye"),
        "cloud_topic": ("/laser", "/laser"),
        "ignore_mask": ("body.png", "has no 'body.png'"),
        "output": (".hidden", "cannot be used as a name"),
    }

    def expect_all():
        expect(page.locator("[aria-invalid]")).to_have_count(len(faults))
        for key, (_, cause) in faults.items():
            expect(page.locator(f"#field-{key}-error")).to_contain_text(cause)

    spec = {key: value for key, (value, _) in faults.items()}
    paste_spec(page, json.dumps(spec | {"recording": "scene.db"}))
    expect_all()
    with page.expect_response("**/dashboard/forecast"):
        press(page, "Start the run")
    expect_all()


def test_a_run_json_fills_the_form_and_a_spec_needs_no_recording(page, api, user):
    paste_spec(page, "stride: 2")
    expect(field(page, "Recording")).to_have_value("")
    expect_error(page, "Recording", "Choose a recording")

    run = user.get(f"/runs/{finished_run(api, user, **scene_spec('again', 1))}").json()
    paste_spec(page, Path(run["output"], "audit/run.json").read_text() + " " * MAX_SPEC_CHARS)
    expect(field(page, "Dataset name")).to_have_value("again")
    expect_text(page, "No frame is left to make")
    expect(page.locator("form [role=alert], [aria-invalid]")).to_have_count(0)

    paste_spec(page, "stride: 2")
    assert start(page) == {"recording": "scene.db", "stride": 2}


def test_an_upload_through_the_wrong_button_can_be_used_replaced_and_deleted(page, api, user):
    upload(page, "recording", "cam.yaml", "wrong: 1")
    expect_text(page, "cam.yaml is no recording")
    expect(page.locator("#option-files option")).to_have_attribute("value", "cam.yaml")
    upload(page, "recording", "cam.yaml", CALIBRATION)
    with page.expect_response("**/dashboard/files"):
        press(page, "Replace")
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("link", name="cam.yaml")).to_be_hidden()

    upload(page, "calibration", "own.db", api.recording.read_bytes())
    expect_text(page, "own.db is a recording")
    field(page, "Recording").select_option("own.db")
    assert start(page) == {"recording": "own.db"}


def test_every_key_of_a_spec_has_a_field(page):
    names = page.locator("form .field > [name]").evaluate_all("all => all.map(({ name }) => name)")
    assert {name.partition(".")[0] for name in names} == set(RunSpec.model_fields)


def test_what_was_typed_outlasts_a_stray_click_and_a_reload(page):
    field(page, "Recording").select_option("day2/run.db")
    field(page, "Objects").fill("red box")
    press(page, "Paste a spec")
    field(page, "JSON or YAML").fill("stride: [")
    page.mouse.click(5, 5)
    press(page, "Fill in the form")
    expect_error(page, "JSON or YAML", "Line 1: not valid YAML")
    page.reload()
    press(page, "Paste a spec")
    expect(field(page, "JSON or YAML")).to_have_value("stride: [")
    press(page, "Close")
    assert start(page) == {"recording": "day2/run.db", "objects": ["red box"]}
    page.go_back()
    expect(field(page, "Objects")).to_have_value("")


def test_numbers_are_read_as_meant_or_refused(page):
    field(page, "Recording").select_option("scene.db")
    page.get_by_text("Kinds of question").click()
    field(page, "Stride").fill("1.5")
    field(page, "Robot width, in metres").fill("1,500")
    press(page, "Start the run")
    expect_error(page, "Stride", "Give a whole number")
    expect_error(page, "Robot width, in metres", "Write 1500 or 1.500")
    field(page, "Stride").fill("1,000")
    field(page, "Robot width, in metres").fill("0,75")
    field(page, "Range edges, in metres").fill("1; 2,5")
    page.get_by_label("Clear path").check()
    spec = start(page)
    assert (spec["stride"], spec["range_edges_m"]) == (1000, [1, 2.5])
    assert (spec["robot"], spec["families"][-1]) == ({"width_m": 0.75}, "clear_path")


def test_the_form_offers_what_the_recording_takes_and_counts_its_views(page):
    page.get_by_text("How the recording is read").click()
    expect(page.locator("[name=depth_scale]")).to_be_visible()
    field(page, "Recording").select_option("scene.db")
    expect(page.locator("#streams-image_topic option")).to_have_attribute("value", "color_image")
    expect(page.locator("[name=ignore_mask]")).to_be_visible()
    field(page, "Distinct views only").check()
    expect_text(page, "1 of 6 frames add a new view")
    assert start(page) == {"recording": "scene.db", "distinct_views": True}


def test_a_calibration_is_seen_replaced_and_deleted_and_stays_with_its_recording(
    page, user, new_user
):
    calibration = page.locator("[name=calibration]")
    field(page, "Recording").select_option("scene.db")
    page.get_by_text("How the recording is read").click()
    upload(page, "calibration", "cam.yaml", "wrong: 1")
    expect(calibration).to_have_value("cam.yaml")
    expect(page.get_by_role("alert").filter(has_text="expected camera_matrix")).to_have_text(
        re.compile("^cam.yaml: ")
    )
    upload(page, "calibration", "cam.yaml", CALIBRATION)
    press(page, "Replace")
    expect(page.get_by_alt_text("Frame 0 with its point cloud")).to_be_visible()
    shown = page.get_by_role("link", name="cam.yaml").get_attribute("href")
    assert (user.get(shown).text, new_user().get(shown).status_code) == (CALIBRATION, 404)

    field(page, "Recording").select_option("day2/run.db")
    expect(calibration).to_have_value("")
    calibration.fill("cam.yaml")
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(calibration).to_have_value("")
    expect(page.get_by_role("link", name="cam.yaml")).to_be_hidden()


def test_replace_keeps_the_old_file_if_cancelled_and_then_shows_the_new_overlay(page, user):
    field(page, "Recording").select_option("scene.db")
    page.get_by_text("How the recording is read").click()
    upload(page, "calibration", "cam.yaml", CALIBRATION)
    link = page.get_by_role("link", name="cam.yaml").get_attribute("href")
    moved = CALIBRATION.replace("[0, 0, 0]", "[0.3, 0, 0]")

    page.route(
        "**/recordings/cam.yaml*", lambda route: route.request.method == "PUT" or route.continue_()
    )
    upload(page, "calibration", "cam.yaml", moved)
    with page.expect_request(lambda sent: sent.method == "PUT"):
        press(page, "Replace")
    press(page, "Cancel")
    expect_text(page, "was cancelled")
    assert user.get(link).text == CALIBRATION

    page.unroute("**/recordings/cam.yaml*")
    overlay = page.get_by_alt_text("Frame 0 with its point cloud")
    before = overlay.screenshot()
    upload(page, "calibration", "cam.yaml", moved)
    with page.expect_response("**/previews/overlay?*"):
        press(page, "Replace")
    assert (user.get(link).text, overlay.screenshot() != before) == (moved, True)


def test_start_cannot_be_pressed_before_a_pasted_spec_has_filled_the_form(page):
    field(page, "Recording").select_option("scene.db")
    held = []
    page.route("**/dashboard/files", lambda route: held.append(route))
    press(page, "Paste a spec")
    field(page, "JSON or YAML").fill("recording: day2/run.db")
    with page.expect_request("**/dashboard/files"):
        press(page, "Fill in the form")
    expect(page.get_by_role("dialog")).to_be_visible()
    wait_for(lambda: page.evaluate("true") and held)[0].continue_()
    assert start(page)["recording"] == "day2/run.db"


def test_a_refusal_names_the_pages_fields_and_goes_with_its_cause(page, api, user):
    finished_run(api, user, **scene_spec("taken", 1))
    paste_spec(page, json.dumps(scene_spec("taken", 1, recording="day2/run.db")))
    press(page, "Start the run")
    expect_error(
        page, "Dataset name", "Cannot resume taken.*its calibration differs.*“Dataset name”"
    )
    field(page, "Recording").select_option("scene.db")
    expect(page.locator("[aria-invalid]")).to_have_count(0)
    field(page, "First frame").fill("3")
    press(page, "Start the run")
    expect_error(page, "Stop before", "It is exclusive.*“First frame”")


WITH_LABELS = {
    "name it with --image-topic (spec key image_topic)": "name it with “Image”",
    "`image_topic` is wrong; give --no-rectified": "“Image” is wrong; give “Rectified already: No”",
    "as with --far-clip 8": "as with “Far clip (m)” 8",
    Finding("Off", withholds_ranges=True).warning: (
        "Off. Frames keep only their image questions. To overrule this, give "
        "“Check the placement: No”, and check the points with the New run page's preview"
    ),
    "cannot read /srv/qa/users/ada/recordings/a/b.db: no": "cannot read a/b.db: no",
    "run `groundqa eval --split x` on scene_2.db": "run `groundqa eval --split x` on scene_2.db",
}


def test_a_page_calls_options_by_their_labels(page):
    shown = """async (text) =>
        (await import("/static/lib/wording.js")).withLabels(text, { image_topic: "Image" })"""
    assert {message: page.evaluate(shown, message) for message in WITH_LABELS} == WITH_LABELS


def one_question_zip(tmp_path):
    ticks = [logs.record(0, question_text=COUNT_MUGS, output=logs.count(2))]
    return logs.zipped(logs.write_lines(tmp_path / "q_001_how_many/ticks.jsonl", ticks))


def upload_log(page, api, content, truth=None):
    go(page, api, "logs")
    press(page, "Upload a log")
    field(page, "Zipped log").set_input_files(file("one.zip", content))
    if truth:
        field(page, "Ground truth").set_input_files(file("truth.jsonl", truth))
    press(page, "Upload")


def test_closing_a_dialog_cancels_its_upload(page, api, user, tmp_path):
    hold(page, "**/tick-logs")
    upload_log(page, api, one_question_zip(tmp_path))
    expect_text(page, "Uploading one.zip")
    with page.expect_event("requestfailed"):
        press(page, "Close")
    expect_text(page, "The upload of one.zip was cancelled")
    assert user.get("/tick-logs").json()["total"] == 0


def test_an_upload_that_was_all_sent_tells_its_outcome_and_stays_on_the_page(
    page, api, tmp_path, monkeypatch
):
    may_store, store = threading.Event(), service.store
    monkeypatch.setattr(service, "store", lambda *given: may_store.wait(120) and store(*given))
    upload_log(page, api, one_question_zip(tmp_path))
    expect_text(page, "Reading one.zip")
    press(page, "Close")
    may_store.set()
    expect_text(page, f"{COUNT_MUGS} is ready")
    expect(page.get_by_role("link", name=COUNT_MUGS)).to_be_visible()
    assert page.url.endswith("#/logs")


def test_a_zip_of_one_question_is_named_and_judged_by_it(page, api, tmp_path):
    upload_log(page, api, one_question_zip(tmp_path), TRUTH)
    expect(page.get_by_role("heading", level=1)).to_have_text(COUNT_MUGS)
    expect(page.locator(".pill")).to_have_text("Correct")

    upload_log(page, api, b"no zip")
    expect_error(page, "Zipped log", "is no zip")
    field(page, "Zipped log").set_input_files(file("one.zip", one_question_zip(tmp_path)))
    other = json.dumps(truth_row(NEAR_CRATE, {"object_id": 3}))
    field(page, "Ground truth").set_input_files(file("truth.jsonl", other))
    press(page, "Upload")
    expect_text(page, "judges none of this log's questions")
    page.get_by_role("link", name="Tick logs").click()
    expect(page.locator("li").first).to_contain_text("judges none of this log's questions")


def test_a_doubtful_score_is_warned_of_on_its_row(page, api, user):
    unscorable = json.dumps(truth_row("Find it.", {"object_id": 99}))
    for name, truth, prediction in [
        ("sound", TRUTH, PREDICTION),
        ("empty", TRUTH, ""),
        ("mismatched", TRUTH, PREDICTION.replace("mugs", "owls")),
        ("cut", TRUTH, PREDICTION + PREDICTION[:20]),
        ("skipped", TRUTH + unscorable, PREDICTION),
    ]:
        files = {"gt": ("truth.jsonl", truth), "pred": (f"{name}.jsonl", prediction)}
        user.post("/challenge/scores", files=files).raise_for_status()
    go(page, api, "challenge")
    expect(page.locator("li")).to_have_count(5)
    warnings = ["truth.jsonl:2: skipped", "cut.jsonl:2", "No prediction matches", "are empty"]
    expect(page.locator("li .notice")).to_contain_text(warnings)
    expect(page.locator("li .notice")).to_have_count(4)


def test_back_returns_to_the_same_page_of_a_list(page, api, user, tmp_path):
    for number in range(21):
        user.post("/tick-logs", content=one_question_zip(tmp_path), params={"name": f"n{number}"})
    go(page, api, "logs")
    press(page, "Next")
    page.get_by_role("link", name="n0", exact=True).click()
    expect(page.get_by_role("heading", name="n0")).to_be_visible()
    page.go_back()
    expect_text(page, re.compile("21.21 of 21"))


def test_a_reports_link_leads_through_sign_in_and_never_to_another_site(page, api, user):
    score = user.post("/challenge/scores", files={"gt": TRUTH, "pred": PREDICTION}).json()
    press(page, "Sign out")
    expect(field(page, "Token")).to_be_visible()
    page.goto(api.url + score["report_url"])
    field(page, "Token").fill(user.token)
    press(page, "Sign in")
    expect(page).to_have_url(api.url + score["report_url"])
    expect_text(page, COUNT_MUGS)

    go(page, api, "sign-in?next=" + quote(api.url.replace("127.0.0.1", "localhost"), safe=""))
    expect(page).to_have_url(f"{api.url}/#/runs")


def test_every_tab_follows_who_is_signed_in(page, api, new_user):
    other, second_tab = new_user(), page.context.new_page()
    second_tab.goto(f"{api.url}/#token={other.token}")
    expect(page.locator("#account")).to_contain_text(other.name)
    press(second_tab, "Sign out")
    expect(field(page, "Token")).to_be_visible()


def test_the_api_docs_need_no_other_host(page, api):
    page.goto(f"{api.url}/docs")
    expect_text(page, "/challenge/scores")


CAPTIONS = """async () => {
    const { evidencePicture } = await import("/static/parts/evidence.js");
    const instances = ["chair", "table", "potted plant", "sofa"].map((name, at) =>
        ({ name, range_m: 1, box_xyxy: [1700 + at, 4, 1790, 300], support_uvr: [] }));
    const marks = [{ path: "M640 0V1080", filled: false, caption: "left", at: [1700, 10] }];
    const image_urls = ["/static/icon.svg", "/static/icon.svg"].slice(0, window.images);
    const question = { id: "a", frame: 0, width: 1920, height: 1080, instances, marks, image_urls };
    document.querySelector("main").replaceChildren(evidencePicture("a", question));
}"""


@pytest.mark.parametrize(("width", "images"), [(390, 1), (1280, 1), (1280, 2)])
def test_close_captions_are_all_legible(page, width, images):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate(f"window.images = {images}")
    page.evaluate(CAPTIONS)
    expect(page.locator("svg.evidence")).to_have_count(images)
    expect(page.locator(".captions text")).to_have_count(5)
    boxes = [label.bounding_box() for label in page.locator(".captions rect").all()]
    assert all(box["height"] >= 16 and box["x"] + box["width"] <= width for box in boxes)
    for a, b in itertools.combinations(boxes, 2):
        assert any(
            min(a[at] + a[size], b[at] + b[size]) - max(a[at], b[at]) < 0.5
            for at, size in (("x", "width"), ("y", "height"))
        )


def test_a_direction_question_is_drawn_with_its_thirds(page, api, user):
    run_id = finished_run(api, user, **scene_spec("thirds", 1))
    go(page, api, f"runs/{run_id}/questions?family=horizontal_direction")
    expect(page.locator(".tile").first.locator("path.stroke").first).to_be_attached()
    go(page, api, f"runs/{run_id}/questions?family=compare_left_right")
    page.get_by_role("button", name=re.compile("left or")).first.click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"box lies .* box lies"))


def test_a_run_shows_as_cancelled_before_it_is_written_out(page, api, user):
    run_id = user.post("/runs", json=scene_spec("stopped", 6)).json()["id"]
    wait_for(lambda: api.work(rounds=1) or user.get(f"/runs/{run_id}").json()["frames"]["done"])
    go(page, api, f"runs/{run_id}")
    press(page, "Cancel")
    press(page, "Cancel the run")
    expect_text(page, "what is finished is being written out")
    expect(page.locator(".run-head .pill")).to_have_text("Cancelled", ignore_case=True)
    expect(page.get_by_role("button", name=re.compile("^(Cancel|Retry|Delete)$"))).to_have_count(0)
    expect_text(page, "Just finished")
    api.work()
    expect(page.get_by_role("button", name="Retry")).to_be_visible()
    expect(page.get_by_text("Just finished")).to_be_hidden()


def test_a_run_took_all_its_tries_and_says_if_it_made_no_case(page, api, user):
    spec = scene_spec("still", 4, objects=["dog"], families=["camera_range"])
    run_id = user.post("/runs", json=spec).json()["id"]
    api.work(rounds=1)
    user.post(f"/runs/{run_id}/cancel").raise_for_status()
    api.work()
    with api.database.write() as session:
        session.get_one(Batch, run_id).started_at -= 600
    user.post(f"/runs/{run_id}/retry").raise_for_status()
    api.work()
    go(page, api, f"runs/{run_id}")
    expect(page.locator(".run-head")).to_contain_text(re.compile(r"No cases.*took 1\d min"))
    expect(page.locator(".run-head + .notice")).to_contain_text("found none of: dog")
