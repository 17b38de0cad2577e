from hypothesis import given
from hypothesis import strategies as st

from groundqa.dataset import rows
from groundqa.dataset.records import QuestionOutcome
from groundqa.durable import json_line

ANY_TEXT = st.text(st.characters() | st.sampled_from('"\\\n\x7f\u2028\ud83d'))
QUESTIONS = st.builds(
    QuestionOutcome.model_construct,
    id=ANY_TEXT,
    question=ANY_TEXT,
    choices=st.lists(ANY_TEXT, max_size=3),
    answer=ANY_TEXT,
)


@given(st.lists(QUESTIONS, max_size=3))
def test_rows_are_the_json_encoders_to_the_byte(questions):
    image = "assets/frame-000007.jpg"
    cases = [
        {"id": q.id, "image": image, "question": q.question, "choices": q.choices}
        for q in questions
    ]
    labels = [{"id": q.id, "answer": q.answer} for q in questions]
    for ours, plain in (
        (rows.case_rows(7, questions), cases),
        (rows.label_rows(questions), labels),
    ):
        assert rows.as_array(ours) == json_line(plain)
        assert rows.as_lines(ours) == b"".join(map(json_line, plain))
