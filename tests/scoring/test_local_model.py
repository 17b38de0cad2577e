import sys

import numpy as np
import pytest

from groundqa.chat.client import RequestRefused
from groundqa.errors import InputError
from groundqa.files.images import encode_jpeg
from groundqa.scoring.answerers import open_answerer
from groundqa.scoring.replies.choices import read_choice
from groundqa.settings import Settings
from tests.scoring.running import choice_prompt
from tests.support.requirements import unavailable

SMOLVLM = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
COLOURS = {"red": (220, 0, 0), "blue": (0, 0, 220)}


@pytest.mark.models
def test_smolvlm_answers_together_as_it_would_alone():
    answerer = open_answerer(SMOLVLM, Settings())
    prompts = [
        choice_prompt("What colour is the image?", list(COLOURS)),
        "Count from one to fifty.",
    ]
    try:
        blind = answerer.answer(prompts, [], 4)
    except InputError as error:
        unavailable(str(error))
    assert (blind[1].truncated, blind[1].output_tokens) == (True, 4)
    for colour, rgb in COLOURS.items():
        images = [encode_jpeg(np.full((96, 128, 3), rgb, "u1"))]
        together = answerer.answer(prompts, images, 8)
        assert read_choice(together[0].text, list(COLOURS)) == colour
    again = answerer.answer(prompts[::-1], images, 8)[::-1]  # after the prefix that was kept
    with pytest.raises(RequestRefused, match="damaged"):
        answerer.answer(prompts, [b"not an image"], 8)

    answerer._shares_prefixes = False
    alone = answerer.answer(prompts, images, 8)
    assert said(together) == said(again) == said(alone)
    assert said(blind) == said(answerer.answer(prompts, [], 4))


def said(replies):
    return [(reply.text, reply.input_tokens, reply.truncated) for reply in replies]


@pytest.mark.models
def test_a_folder_that_holds_no_model_is_explained(tmp_path):
    with pytest.raises(InputError, match="cannot load"):
        open_answerer(f"hf:{tmp_path}", Settings()).answer(["Hello"], [], 1)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="needs torch; install the `models` extra"):
        open_answerer(f"hf:{tmp_path}", Settings()).answer(["Hello"], [], 1)
