"""Numbers and points as models really write them. None means that the reply is unparsed."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundqa.questions.wording import COUNTS, range_choices
from groundqa.scoring.replies.choices import read_choice
from groundqa.scoring.replies.points import read_point
from groundqa.scoring.replies.quantities import read_number
from groundqa.scoring.targets import decode_target

DISTANCE = "How far is the closest point of the chair from the camera, in meters?"
POINT = "Point to the chair."
METRES = {
    1.5: [
        # A unit apart from its number
        r"\scalar{150} \distance_unit{cm}", '{"answer": 150, "unit": "cm"}', r"$\boxed{150}$ cm",
        '{"units": "mm", "answer": 1500}', '{"distance_cm": 150}', '{"distanceCm":150}',
        "Distance (cm): 150", "<answer>150</answer> cm", "Answer: 150\nUnit: centimeters",
        '{"answer": {"value": 150, "unit": "cm"}}', "It is about 150 cm away.\nAnswer: 150",
        "150 (cm)", "In centimeters, 150", r"\boxed{150}\ \text{cm}", "cm: 150", "**150** cm",
        '{"answer": 1.5, "unit": "meters"}', "Distance in meters: 1.5", "150\u5398\u7c73",
        '[150, "cm"]', "150\ncm", "distance: 150 # cm", "Answer: 150&nbsp;cm",
        r"\boxed{150}\,\si{cm}", "150 (centimetres)",
        "<answer>150</answer> Zentimeter", "\\boxed{150} centim\xe8tres",
        # Notation
        "1.5m\xb10.2m", "150 \xb1 20 cm", "1.5 m +/- 20 cm",
        "1 500 mm", "1\u202f500 mm", "1\xbd m", "1 1/2 meters", "1-1/2 m", r"\boxed{\frac{3}{2}}",
        r"1\frac{1}{2} m", "a meter and a half", "one point five meters", r"1{,}5\,\mathrm{m}",
        "1.5000000000000002 m", "1.5e+00", "15E-1 m", "[1.5]", "np.float64(1.5)", "- 1.5 m",
        r"\approx 1.5~\text{m}", "5 feet (1.5 m)", "1.5 m, 150 cm", "Distance - 1.5 m",
        "1.5 m or so",
        # Working, and other figures
        "1.5 meters\n\nConfidence:\n0.8", "Distance:\n1.5 m\nUncertainty:\n0.2 m",
        "A door is 2 m tall.\n### Final estimate\n1.5 m", "Here you go:\n1.5 m",
        "The chair may be 3 m away.\nRevised:\n1.5 m",
        "5 * 0.3 m = 1.5 m", "5 tiles \xd7 0.3 m = 1.5 m", "1.5 m\nConfidence: 0.9",
        '{"distance": 1.5, "confidence": 0.9}', '{"confidence":0.9,"distance_m":1.5}',
        "The chair is 1.5 m away.\n\nConfidence: 90%", "Chair height: 0.9 m\nDistance: 1.5 m",
        "1. Find the chair.\n2. Count the tiles.\n3. It is 1.5 m away.",
        "Step 1: look.\nStep 2: measure.\n\n1.5", "1. Look.\n2. Measure.\n\n**Answer:** 1.5 m",
        "Assuming a door height of 2 m, the chair is about 1.5 m away.",
        "Going by the 30 cm tiles, it is 1.5 m from the camera.",
        "The chair is 1.5 m away, so the robot has 0.5 m clearance.",
        "The chair is 1.5 m away, so it is 1 m beyond the table.",
        "The chair's feet are five tiles off.\nAnswer: 1.5", "In image 2, the chair is 1.5 m away.",
        "The estimated distance from the camera to the chair is approximately **1.5 meters**.",
        "Based on the perspective, I'd estimate the distance to be:\n\n**1.5 m**",
        "The closest point of the chair (its front leg) appears to be around 1.5 meters away.",
        "1 meter 50 centimeters", "1 m and 50 cm", "<distance>1.5</distance>",
        '<distance unit="cm">150</distance>', "Range: 1-2 m\nBest estimate: 1.5 m",
        "Z = f * H / h = 600 * 0.9 / 360 = 1.5", "Clearance: 1.5 m",
        "Here is my estimate: 1.5 meters", "Sure! 1.5", "d = 1.5 m", "Depth: 1.5 m",
    ],
    1.524: [
        "5'", "5\u2032", '60"', "60\u2033", "Distance in feet: 5", '{"answer": "5\'"}', "5 ft.",
    ],
    1.6764: ["5'6\"", "5' 6''", "5 ft 6", "5 feet, 6 inches", "five feet six inches"],
    0.75: ["3/4 m", "\xbe m", "0.75 of a meter", "7.5e-01"],
    2: ["2", "2.", "{'answer': '2'}", '"2"', "'about 2'", "2 m\n1. Look.\n2. Measure.", "2.000"],
    None: [
        # Spans and bounds
        "1 - 2 m", "1 \u2013 2 meters", "1 m - 2 m", "1.2~2 m", "2 - 3",
        "1 m \u2014 150 cm", "1--2 m",
        "1\u52302\u7c73", "1 bis 2 m", "de 1 \xe0 2 m", r"1 \sim 2 m", "1...2 m", "a meter or two",
        "\u2265 2 m", "2 m at most", "2 m or closer", '{"answer": 1 - 2}', "[1.5, 2]", "1, 2 m",
        "2 meters, maybe 3", "2, maybe 3 meters", "2 through 3 m",
        "from 1 m up to 2 m", "1 m to about 2 m", "2 m (or maybe 3 m)",
        "1 to around 2 m", "1 \u2192 2 m", "1 -> 2 m", "Min: 1 m\nMax: 2 m", '{"min": 1, "max": 2}',
        "approximately 1 to approximately 2 meters", "at a minimum 2 m",
        # Steps, and replies that were cut off
        "1. Find the chair.\n2.", "1. **Scale:** a door.\n2. **Floor:** tiles.\n3. **Estimate",
        "1. It may be 2 m away.\n2. **", "1. Look.\n2", "Step 3", "### Step 2:", "1) Look\n2)",
        "Assuming a standard door height of 2 m", "Door height: 2 m", "Confidence: 0.9", "Image 2",
        "Chairs are typically 0.9 m", "Each tile measures 0.3 m",
        # Units and numbers in doubt
        '{"answer": 5, "unit": "steps"}', '{"distance_px": 240}', "1,500", "1,500 m", "1.500 mm",
        "I will work in feet. The chair is near the wall.\nAnswer: 5", "1 m 50", "1m50",
        "10\xb2 cm",
        "twenty five cm", "three quarters of a meter", "3 x 0.5 m", "5*0.3 m", "1.5 x 10^2 cm",
        "One moment", "2\xb74 m", "Answer: 2.4\n\nNote: in feet that is 7.9.",
        "2 m + 50 cm", "one and a quarter meters", "nan", "inf", r"\boxed{5} steps",
        '{"answer": 150, "confidence": 0.8, "uom": "cm"}', "1\u7c735",
        "**Distance**\n1.5 m\n\n**Chair height**\n0.9 m",
        # Second thoughts
        "Answer: 3 m\nWait, it is 2 m.", "3 m (actually 2 m)", "3 m\nActually it is 2 m.",
    ],
}  # fmt: skip


def each(table):
    rows = [(reply, value) for value, replies in table.items() for reply in replies]
    return pytest.mark.parametrize(("reply", "value"), rows, ids=lambda value: str(value)[:50])


@each(METRES)
def test_distances(reply, value):
    assert read_number(reply, "m", DISTANCE) == value


@each({
    "1 to under 2 m": ["1 - 2 meters", "Roughly 1.5 \u2013 2 m.", "1~2 m", "1\xbd m", "B. 1 - 2 m"],
    None: ["1 - 3 m", "1.5 m - 3 m", "1. A door is 2 m tall.\n2.", "Height: 0.9 m"],
})  # fmt: skip
def test_distances_as_choices(reply, value):
    assert read_choice(reply, range_choices([1, 2, 4]), "How far is the nearest chair?") == value


@each({"3-4": ["3 - 4", "3~4 chairs", "3."], None: ["2 - 3", "Step 1: look", "1. Look.\n2."]})
def test_counts(reply, value):
    assert read_choice(reply, COUNTS, "How many chairs are visible?") == value


POINTS = {
    (150, 260): [
        "[150.  260.]", "[1.5e+02 2.6e+02]", "array([150., 260.])", '["150", "260"]', "150 260",
        "(np.float64(150.0), np.float64(260.0))", "(150px, 260px)",
        r"\boxed{\left(150,\ 260\right)}",
        "(row, col) = (260, 150)", "[260, 150] (y, x)", '{"point": [260, 150], "format": "yx"}',
        "x, y = (150, 260)", "(150, 260) in (x, y) order",
        '[{"point_2d": [9, 9], "label": "table"}, {"point_2d": [150, 260], "label": "chair"}]',
        "(y, x) = (260, 150)", "**x** = 150, **y** = 260",
        "<|begin_of_box|>[150, 260]<|end_of_box|>",
        "The chair reaches from (100, 200) to (200, 320), so its centre is (150, 260).",
        "With the origin (0, 0) at the top left, the chair is at [150, 260].",
        "The image is (640, 480) pixels. The chair is at (150, 260).",
        "Here x is in [0, 640] and y is in [0, 480].\n\n[150, 260]",

              'Legs at (9, 9) and (20, 9).\n```json\n[\n'
              ' {"point_2d": [150, 260], "label": "chair"}\n]\n```',
        '{"image_size": [640, 480], "point": [150, 260]}', "[[150, 260], [400, 300]]",
        '{"reasoning": "a leg is at (100, 200)", "point": [150, 260]}',
        '[{"bbox_2d": [100, 200, 200, 320], "point_2d": [150, 260]}]',
        '[{"point_2d": [150, 260], "label": "chair"},\n {"point_2d": [9, 9], "label": "chair"}]',
        '[{"x": 150, "y": 260}, {"x": 400, "y": 300}]', '{"answer": [150, 260]}',
        "It is at (9, 9). Wait, that is a stool. The chair is at (150, 260).",
        "I think the answer is (9, 9).\nFinal answer: (150, 260)",
        "Answer: (150, 260)\nThe table is at (400, 300).", "The center of the chair is (150, 260).",
        "Table: (400, 300)\nChair: (150, 260)", "(150, 260)\n\nIts back is at (150, 200).",
        "The chair is at (150, 260), so the table (400, 300) is to its right.",
        "The chair is at (150, 260).\nOther things:\n(400, 300)",
        "The bounding box is [100, 200, 200, 320], and the center is (150, 260).",
        "The point is (150, 260).", "The coordinates of the chair are [150, 260].",
        "The chair in the image is at (150, 260).",
        "The chair is in the top left corner at (150, 260).",
        'Here: <point x="150" y="260" alt="a chair">a chair</point>',
        "The chairs are at [(150, 260), (400, 300)].", "Answer:\n```json\n[\n  150,\n  260\n]\n```",
    ],
    None: [
        # Boxes
        "<|box_start|>(100,200),(200,320)<|box_end|>", "chair(100,200),(200,320)",
        "<box>(100,200),(200,320)</box>", '{"x1": 40, "y1": 60, "x2": 100, "y2": 200}',
        '{"x": 380, "y": 120, "width": 220, "height": 140}', '{"w": 9, "h": 9, "x": 38, "y": 12}',
        '{"bbox": [[100, 200], [200, 320]]}', '{"top_left": [1, 2], "bottom_right": [30, 40]}',
        "The chair spans from (100, 200) to (200, 320).", "Its top left corner is at (100, 200).",
        "I see it near (150, 260). Answer: [100, 200, 200, 320]", "x1=1, x2=30, y1=2, y2=40",
        "x: 150, y: 200-320", "The corners are:\n(100, 200)\n(200, 320)", "[[100, 200, 200, 320]]",
        "[100, 200,\n200, 320]", '{"bbox_2d": [\n100, 200,\n200, 320\n]}', '{"bbox_2d": [100, 200',
        "(100, 200) - (200, 320)", "[[100, 200], [200, 320]] is the bounding box",
        "x: [100, 200], y: [200, 320]", '{"polygon": [[1, 2], [30, 2], [30, 40], [1, 40]]}',
        "The chair is at (100, 200) with width 100 and height 120.", "x=1.2, y=0.4, z=3.0",
        '{"box": [100, 200], "size": [100, 120]}', "The format is [x, y], e.g. [10, 20].",
        # Several, or about something else
        "(150, 260) or (400, 100)", "It may be at (150, 260), or at (400, 100).",
        "The table is at (400, 300). I see no chair.", "The chair is not at (150, 260).",
        "The image size is (640, 480).", "Answer: (1, 2)\nAnswer: (3, 4)", "(1, 2, 3)",
        '{"first_guess": [9, 9], "better": [150, 260]}', "x = 150\ny = 200 + 60",
        "My first thought was (300, 170), but that is the window.",
    ],
}  # fmt: skip


@each(POINTS)
def test_points(reply, value):
    point = read_point(reply, POINT)
    assert (point and point.numbers) == value


MARKUP = [
    "{}", "**{}**", "`{}`", "Answer: {}", "Final answer: {}", "The answer is {}.",
    r"$\boxed{{{}}}$",
    "<answer>{}</answer>", "```\n{}\n```", "So it is {}.", "<|begin_of_box|>{}<|end_of_box|>",
]  # fmt: skip
LAYOUTS = [
    "{} ",
    "{}\n",
    "{number}. {}\n",
    "**Step {number}:** {}\n\n",
    "- {}\n",
    "<think>{}</think>",
]
LENGTH_WORKING = [
    "A door is {a} m tall.", "Tiles are {a} - {b} cm wide.", "I count {a} tiles.",
    "The table is {a} m away.", "Door height: {a} m.", "Assume a focal length of {a} mm.",
    "The chair is {a} cm from the wall.", "It covers {a}% of the image.", "Confidence: 0.{a}.",
    "The chair is {a} ft high.", "In image {a} it is plain.", "It stands on a {a} m rug.",
]  # fmt: skip
POINT_WORKING = [
    "The image is ({a}, {b}) pixels.", "The origin is (0, 0).", "The table is at ({a}, {b}).",
    "It reaches from ({a}, {a}) to ({b}, {b}).", "Its box is [{a}, {a}, {b}, {b}].",
    "Here x is in [0, {b}].", "Its top left corner is ({a}, {b}).", "It is not at [{a}, {b}].",
]  # fmt: skip


@st.composite
def wrapped(draw, answer, working):
    """The answer in markup, after some working, and perhaps before a remark."""
    numbers = st.fixed_dictionaries({"a": st.integers(1, 99), "b": st.integers(100, 640)})
    steps = [
        line.format(**draw(numbers))
        for line in draw(st.lists(st.sampled_from(working), max_size=3))
    ]
    layout = draw(st.sampled_from(LAYOUTS))
    before = "".join(layout.format(step, number=n) for n, step in enumerate(steps, 1))
    after = draw(
        st.sampled_from(["", "</s>", "\nConfidence: 0.85", f"\n\n{working[2].format(a=7, b=9)}"])
    )
    return before + draw(st.sampled_from(MARKUP)).format(answer) + after


UNITS = {"m": 1, "meters": 1, "cm": 0.01, "mm": 0.001, "feet": 0.3048, "inches": 0.0254}
WITH_UNIT = [
    "{number} {unit}", "{number}{unit}", "about {number} {unit}", r"{number}\,\text{{{unit}}}",
    r"\scalar{{{number}}} \distance_unit{{{unit}}}", '{{"answer": {number}, "unit": "{unit}"}}',
    '{{"distance_{unit}": {number}}}', "Distance in {unit}: {number}", "{number} ({unit})",
]  # fmt: skip


@pytest.mark.slow
@settings(max_examples=500)
@given(st.data(), st.integers(1, 9999), st.sampled_from(list(UNITS)), st.sampled_from(WITH_UNIT))
def test_a_wrapped_length_is_never_read_as_another(data, hundredths, unit, form):
    number = data.draw(st.sampled_from(["{:g}", "{:.2f}", "{:e}"])).format(hundredths / 100)
    reply = data.draw(wrapped(form.format(number=number, unit=unit), LENGTH_WORKING))
    assert read_number(reply, "m", DISTANCE) in (None, pytest.approx(float(number) * UNITS[unit]))


POINT_FORMS = [
    "({}, {})", "[{}, {}]", "[{}. {}.]", "x={}, y={}", '[{{"point_2d": [{}, {}]}}]',
    '{{"x": {}, "y": {}}}', '<point x="{}" y="{}">chair</point>',
]  # fmt: skip


@pytest.mark.slow
@settings(max_examples=500)
@given(st.data(), st.tuples(st.integers(0, 640), st.integers(0, 480)), st.sampled_from(POINT_FORMS))
def test_a_wrapped_point_is_never_read_as_another(data, point_xy, form):
    point = read_point(data.draw(wrapped(form.format(*point_xy), POINT_WORKING)), POINT)
    assert point is None or point.numbers == point_xy


@pytest.mark.parametrize(
    "reply", ["1. 5 m", "1 .5 m", r"\boxed{1}-2 m", "Answer: 1\n- 2 m", "1 m or so to 2 m"]
)
def test_no_piece_of_a_broken_number_or_span_is_the_answer(reply):
    assert read_number(reply, "m", DISTANCE) is None


@pytest.mark.parametrize("seed", range(10))
def test_a_target_holds_the_pixels_of_its_mask(seed):
    rng = np.random.default_rng(seed)
    height, width, channels = *rng.integers(1, 30, 2), (1, 3, 4)[seed % 3]
    pixels = (rng.random((height, width, channels)) < seed / 9).astype(np.uint8)
    target, mask = decode_target(cv2.imencode(".png", pixels)[1].tobytes()), pixels[..., :3].any(2)
    centres = (np.argwhere(np.ones_like(mask))[:, ::-1] + 0.5) / (width, height)
    assert target.holds(centres).tolist() == mask.ravel().tolist()
    assert target.mask().tolist() == mask.tolist()
    assert not target.holds(centres - 1).any()
