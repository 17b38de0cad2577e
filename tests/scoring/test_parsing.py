import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.chat.letters import letters_of
from groundqa.dataset.prompts import rotated
from groundqa.questions.wording import COUNTS, LEFT_RIGHT, SIDES, YES_NO, range_choices
from groundqa.scoring.replies.choices import read_choice
from groundqa.scoring.replies.points import read_point
from groundqa.scoring.replies.quantities import read_number
from tests.scoring.running import choice_prompt

RANGES = range_choices([1, 2, 4])
CONTRACTS = {
    "Is there a chair in the image?": YES_NO,
    "Where is the chair in the image?": SIDES,
    "How many chairs are visible?": COUNTS,
    "How far is the nearest chair from the camera?": RANGES,
    "Is the chair to the left or right of the table?": LEFT_RIGHT,
    "Which chair is closer, the left or right one?": LEFT_RIGHT,
    "Which sign is lit?": ("B", "A", "None of them"),
    "What is on the desk?": ("a red cup", "a cup", "nothing"),
    "Which is closest to the camera: the chair, the sofa or the lamp?": ("chair", "sofa", "lamp"),
    "How much of the image does the chair cover?": ("under 5%", "5% to under 20%", "20% or more"),
    "How many instances of cup are visible?": ("one", "two", "three", "four or more"),
}
PRESENCE, WHERE, COUNT, RANGE, PAIR, CLOSER, SIGN, DESK, CLOSEST, COVER, CUPS = CONTRACTS

REPLIES = {
    (PRESENCE, "yes"): [
        " Yes.", "YES!", "true", "**Yes**", "A", "(a)", "Yes, I notice a chair.", "Yes\n\nA chair.",
        "Yes, there is no doubt about it.", "Based on the image, yes.", "ANSWER: true",
        '{"answer": true}', "Yes, there is a chair, but no table.", "A. Yes", "Yes - on the left",
        "Answer A", "Answer \u2192 A", "[THINK]no?[/THINK]yes",
        "\u25c1think\u25b7B\u25c1/think\u25b7A",
        "Yes there is a chair", "I would say yes", "\x1b[32myes\x1b[0m", "\xa0yes\0",
    ],
    (PRESENCE, "no"): [
        "No", "No, I cannot see one.", "The answer is (B)", "The answer is no.", "B) no",
        "Based on the image, no.", "No. There is not.", "A chair is not visible, so no.",
        "Answer: No, there is no chair.", "No, I don't see a chair.", "No there is not",
        "I do not see a chair. No.",
    ],
    (PRESENCE, None): [
        "", "not sure", "I notice nothing", "No idea", "yes or no", "Yes/No", "Yes, no", "C",
        "I don't know", "There is no way to tell.", "Based on the image, a chair may be there.",
        "A chair", "Yes? No?", "No, wait, yes", "eyes", "Maybe", "I can't say yes",
        "ANSWER: yes\nANSWER: no", "Answer: unknown", "A. no", "yes\nno", "Yes and no.",
        "No, I can't see any image. Please upload one.", "Yes, I can help. What do you want?",
    ],
    (WHERE, "left"): [
        "The chair is on the left side of the image.", "A chair stands on the left.",
        "Left. The table is on the right.", "It is not on the right, it is on the left.",
        "The right answer is left", "The chair is on the left, right next to the window.",
        "<think>right? The answer is B.</think>\nleft", "A left", "Option A", "`left`", "- left",
        "The choices are left, center and right.\n\n**Answer:** left", "__Left__",
        "Where is the chair in the image? Left.", "A is correct", "The chair is at the far-left.",
        "ANSWER: left (not right)", "I'd go with A.", "I'm sure it's on the left side of the room.",
    ],
    (WHERE, "center"): [
        "Centre", "It is right in the middle.", " Answer: B", "b", "B.", "[B]", "Answer:\nB",
        'Sure!\n```json\n{"reason": "the answer is not left", "answer": "center"}\n```\nDone.',
        "{'answer': 'B'}", "<answer>B</answer>", r"So $\boxed{\text{B}}$", "I choose B.",
        "The answer is A. Wait, I misread it. The answer is B.", "\uff22", "B because it is so",
        "I think the answer is left.\nFinal answer: center", "Let me look.\n\nB", "**B. center**",
        "The correct option is B: center", "B\n\nA chair is there.", '{"answer": ["center"]}',
        "The answer is B. A chair is there.", "## Answer\nB", "The answer is **B**, center.",
        "B. center\n\nOption A (left) is wrong, and C (right) is too.",
        "B is the correct answer.", "The chair is in the center, with a table to its left.",
    ],
    (WHERE, "right"): [
        "C. A pretty chair stands there.", "Based on the image, it is (C).", "C<|im_end|>", "C</s>",
        "A rug is on the left. <|begin_of_box|>C<|end_of_box|>", "C<end_of_turn>",
        "<answer>Maybe left? <|begin_of_box|>C<|end_of_box|></answer>", "left?</think>C",
        "<|begin_of_thought|>Answer: A<|end_of_thought|><|begin_of_solution|>C<|end_of_solution|>",
        "<|channel|>analysis<|message|>Answer: A<|end|><|channel|>final<|message|>C<|return|>",
        "<|channel>thought\nAnswer: A<channel|>C", "C <reasoning>not left or center</reasoning>",
        "<seed:think>Answer: B</seed:think>C", "<CAPTION>left</CAPTION><CONCLUSION>C</CONCLUSION>",
        "A. left\nB. center\nC. right\nAnswer with the letter.\nAssistant: C",
        "A. left\nB. center\nC. right\n\nC", "At first the answer is A.\n\n**C. right**",
        "The answer is C. B is wrong.", "A lamp is on the left and the chair is on the right.",
        "\u7b54\u6848\u662fC", "\u6211\u9009C\u3002", "Die Antwort ist C.", "R\xe9ponse : C",
        "\uc815\ub2f5\uc740 C\uc785\ub2c8\ub2e4.", "The chair is further over, on the right.",
        "```think\nAnswer: A\n```\nC", "Thinking...\nAnswer: A\n...done thinking.\n\nC", "Final: C",
        "My [analysis] says left. Answer: C", "The back of the chair is on the right.",
        "The red armchair, which is the only chair, is on the right.", "right rather than left",
    ],
    (WHERE, None): [
        "left or right", "Left, center, right", "A or B", "A, B", "(A) or (B)", "A. or B.", "D",
        "A. left\nB. center\nC. right", "It is not on the left.", "A. right", "bright", "All right",
        "The chair is to the left of the table.", "slightly left of center", "A pretty chair",
        "I cannot tell whether it is on the left.", "I don't think the answer is B", "1",
        "The answer is not A.", "The answer is A or B.", '{"answer": ["left", "right"]}', "Left?",
        "<think>The answer is A", '{"answer": null, "note": "left"}', "Option A is wrong.",
        "It could be option A or B", "Right, the chair is on the left.", "A.I. cannot see",
        "Answer: <choice>", "center-left", "I'm sorry, the left half is too dark.",
        "A. left\nActually, the answer is unclear", "The answer is A, B, or C",
        "There is nothing left to say.", "I have left out the details.", "Right! Let me look.",
        "A lamp is on the left and the chair faces it.", "There is a rug in the center.",
        "Doors are on the left.",
        "On the left is a door.", "\u4e0d\u662f A", "Es ist nicht A.", "A oder B",
        "<|channel|>analysis<|message|>Answer: A", "<thought>Answer: A",
        "I don't see a chair on the left.", "A. The chair is on the right side of the image.",
    ],
    (COUNT, "1-2"): ["1-2", "1 \u2013 2", "1 to 2 chairs", "2", "There are two chairs.", "B. 1-2"],
    (COUNT, "8+"): ["8+", "8 or more", "10", "ANSWER: 8+", '{"answer": 12}', "E. 8+"],
    (COUNT, "3-4"): ["3 or 4", "Between 3 and 4"],
    (COUNT, "0"): ["0", "None", "0.", "Answer: 0 chairs"],
    (COUNT, None): [
        "2-3", "2 or 3", "at least 3", "0.5", "more than 2", "no one", "-1", "1-20", "B. 5",
        "One chair and another behind it", "3 m", "2 here, 3 there", "9" * 5000 + "x", "1e999",
        "One moment", "I see 1 chair and 0 tables", "There are 3 tables.",
    ],
    (RANGE, "1 to under 2 m"): [
        "1 to under 2 m", "It is 1 to under 2 meters away.", "About 1.5 m", "1 TO UNDER 2M",
        "The nearest chair is 1 meter away.", "1-2 m", "Between 1 and 2 meters", "1.2 to 1.5 m",
    ],
    (RANGE, "4 m or more"): ["4 meters or more", "D", "It is 14 m away"],
    (RANGE, "under 1 m"): [
        "Less than 1 meter.", "3 feet", "Some .6 m", "0,7 m", "half a meter", "2 ft 6 in", "900 mm",
    ],
    (RANGE, "2 to under 4 m"): [
        "About 2.4 meters (8 feet).", "250 cm from the camera", "2,500 mm", "\u7ea63\u7c73",
        "The chair is 1 m tall and it is 3 m away.", "two and a half meters",
        "The distance is 2 m.",
        "The table is 1 m away, but the chair is 3 m away.",
        "So $\\boxed{b}$ is 1 m.\nAnswer: C",
    ],
    (RANGE, None): [
        "under 2 m", "0.5 to under 1.5 m", "1 to 3 m", "under 10 m", "2",
        "The chair is 0.9 m high.", "It is 3 m from the window.", "The sofa is 3 m away.",
        "The height of the chair is 1.1 m.", "It is not 3 m away.", "1.5 m or 3 m", "over 3 m",
    ],
    (PAIR, "left"): ["The chair is to the left of the table.", "The chair is on the left."],
    (PAIR, None): [
        "The table is to the left of the chair.", "The table is on the left.",
        "In the image the table is on the right side",
    ],
    (CLOSER, "left"): [
        "The left one.", "The left chair is closer than the right one.",
        "The right chair is farther, so the left one is closer.",
        "The one on the left is closer than the one on the right.",
    ],
    (CLOSER, None): [
        "The left chair is farther away.", "Neither left nor right",
        "The left chair is more distant.", "The right one is the farthest.",
    ],
    (SIGN, "A"): ["A", "Answer: a", "(A)"],
    (SIGN, None): ["A sign is lit", "C"],
    (DESK, "a red cup"): ["A red cup.", "There is a red cup on it."],
    (DESK, "a cup"): ["A cup"],
    (CLOSEST, "sofa"): [
        "The sofa is closer than the chair and the lamp.", "The closest object is the sofa.",
        "The lamp is the farthest; the sofa is the closest.",
    ],
    (CLOSEST, None): ["The lamp is the farthest.", "The chair and the sofa"],
    (COVER, "5% to under 20%"): ["About 10%", "The chair covers 12 percent of the image.", "5-20%"],
    (CUPS, "four or more"): ["6", "There are five cups."],
}  # fmt: skip


@pytest.mark.parametrize(
    ("question", "reply", "choice"),
    [(question, reply, choice) for (question, choice), rs in REPLIES.items() for reply in rs],
    ids=lambda value: str(value)[:50],
)
def test_replies(question, reply, choice):
    assert read_choice(reply, CONTRACTS[question], question) == choice


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("", None),
        ("Answer: 1", None),
        ("A", None),
        ("I see 0 at first.\nBut then", None),
        ("Perhaps the answer is B.\nBut then", None),
        ("Answer: B\nThe reason is that", "1-2"),
    ],
)
def test_a_truncated_reply_needs_a_finished_declaration(reply, choice):
    assert read_choice(reply, COUNTS, truncated=True) == choice


@given(
    question=st.sampled_from(list(CONTRACTS)),
    rotation=st.integers(0, 4),
    form=st.sampled_from(
        ["{}", " {}.", "ANSWER: {}", '{{"answer": "{}"}}', "The answer is **{}**"]
    ),
)
def test_every_choice_is_read_by_text_and_by_letter_in_any_order(question, rotation, form):
    shown = rotated(CONTRACTS[question], rotation)
    for choice in shown:
        assert read_choice(form.format(choice.upper()), shown, question) == choice
    for letter, choice in zip(letters_of(shown), shown, strict=False):
        assert read_choice(form.format(letter), shown, question) == choice
        assert read_choice(form.format(f"{letter}. {choice}"), shown, question) == choice


@given(st.text(), st.lists(st.text(min_size=1), min_size=2, max_size=5))
def test_any_text_gives_a_choice_or_none(reply, choices):
    assert read_choice(reply, choices, choices[0]) in (*choices, None)


@pytest.mark.parametrize("question", CONTRACTS)
def test_the_prompt_read_back_is_no_answer(question):
    choices = CONTRACTS[question]
    assert read_choice(choice_prompt(question, choices), choices, question) is None


GAP = "How far apart are the chair and the table at their closest points, in meters?"
HEIGHT = "How high above the floor is the top of the chair, in meters?"
PATH = "How far can a robot 0.6 meters wide drive straight ahead before it meets an obstacle?"
NUMBERS = {
    (RANGE, 1.5): [
        "1.5", "1.5 m", "1,5", "~1.5m", "About 150 cm.", "1.5 meters (5 feet)", "**1.50** meters",
        '{"answer": 1.5}', '{"distance": 1.5}', r"\boxed{1.5\text{ m}}", "one and a half metres",
        "<think>3 m?</think>1.5", "Tiles are 0.3 m and I count 5.\n\n1.5", "1 m 50 cm", " 1.5.",
        "The chair is 0.9 m tall, and it is about 1.5 m from the camera.", "Answer: 1.5",
        "It could be 1 m. It could be 2 m. So I estimate 1.5 m.",
        "1.5 \xb1 0.2 m", "1.5 m, give or take 0.5 m", "The front of the chair is 1.5 m away.",
        "By the tiles (each 0.3 m), it is 1.5 m away.", "1.5 meters\nTiles are 0.3 m each.",
        "The distance to the nearest chair is approximately 1.5.",
        "I cannot measure it exactly, but it looks about 1.5 meters away.",
    ],
    (RANGE, 0.8): [".8 m", "0,8 m", "800 mm"],
    (RANGE, 0): ["0", "Answer: 0 m"],
    (RANGE, 3.048): ["10 feet", "120 inches"],
    (RANGE, None): [
        "", "far", "1-2 m", "between 1 and 2 meters", "more than 2 m", "-1", "1e999", "1 m or 3 m",
        "The table is 2 m away.", "I see 2 chairs.", "It is 1 m wide.", "1\n2\n3", "1.2.3", "50%",
    ],
    (GAP, 0.5): ["The chair is 0.5 m from the table.", "They are 50 cm apart.", "The gap is 0.5 m"],
    (HEIGHT, 0.9): [
        "The chair is 0.9 m tall.", "Its top is 90 cm above the floor.", "The height is 0.9 m",
    ],
    (HEIGHT, None): [
        "The chair is 2 m away.", "The window frame is 2 m tall.", "The camera is 1.2 m high.",
    ],
    (PATH, 2.5): ["A robot 0.6 meters wide can drive about 2.5 meters.", "2.5 m before the wall"],
}  # fmt: skip


@pytest.mark.parametrize(
    ("question", "reply", "metres"),
    [(question, reply, value) for (question, value), rs in NUMBERS.items() for reply in rs],
    ids=lambda value: str(value)[:50],
)
def test_numbers(question, reply, metres):
    assert read_number(reply, "m", question) == metres


def test_numbers_in_other_units():
    assert [read_number(reply, "cm") for reply in ("40", "0.4 m")] == [40, 40]
    assert [read_number(reply, "degrees") for reply in ("40 degrees", "4 m")] == [40, None]


@pytest.mark.parametrize(
    ("reply", "points"),
    [
        ("(160, 120)", None),
        ("160, 120", None),
        ("[(0.25, 0.25), (0.9, 0.9)]", "unit"),
        ('```json\n[{"point_2d": [160, 120], "label": "chair 2"}]\n```', None),
        ('[{"point": [250,\n 250], "label": "chair"}]', "thousand-yx"),
        ('{"y": 120, "x": 160}', "pixels"),
        ('<point x="25.0" y="25.0" alt="chair">chair</point>', None),
        ('<points x1="25.0" y1="25.0" x2="80.1" y2="9.9">chairs</points>', "percent"),
        ('<points x1="160" y1="120" alt="chair">chair</points>', None),
        ('<points coords="1 1 250 250 2 900 900">chair</points>', None),
        ("(25%, 25%)", None),
        ("<think>(1, 2)</think>The centre is (320, 240). Answer: (160, 120)", None),
    ],
)
def test_points(reply, points):
    assert read_point(reply).to_fractions(points, (640, 480)) == (0.25, 0.25)


def test_y_comes_first_only_where_the_axes_are_not_named():
    for reply in ("[200, 100]", "x=100, y=200"):
        assert read_point(reply).to_fractions("thousand-yx", (640, 480)) == (0.1, 0.2)


@pytest.mark.parametrize("reply", ["", "On the left", "[10, 20, 30, 40]", "<think>(1, 2)", "(5)"])
def test_replies_with_no_point(reply):
    assert read_point(reply) is None


@given(
    st.lists(st.sampled_from([*"0159.,-%[]()<>/ \nxy=", " m", "one", " or ", "ft"])).map("".join)
)
def test_any_text_gives_a_finite_number_or_none(reply):
    assert 0 <= (read_number(reply, "m", RANGE) or 0) < 1e13
    assert read_choice(reply, RANGES, RANGE) in (*RANGES, None)
    assert (point := read_point(reply)) is None or max(map(abs, point.numbers)) < 1e10
