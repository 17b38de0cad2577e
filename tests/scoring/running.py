"""Evaluations of scripted models, run in this process."""

from pathlib import Path

from groundqa.chat.client import ChatModel
from groundqa.dataset.cases import Case, Choice
from groundqa.dataset.prompts import prompt_for_case
from groundqa.files.images import data_url
from groundqa.scoring.answerers import ChatAnswerer, setup_of
from groundqa.scoring.asking import answer_and_score
from groundqa.scoring.planning import plan_evaluation
from groundqa.scoring.predictions import predictions_setup
from groundqa.scoring.summary import score_evaluation
from tests.support.chat_server import ChatServer, images_of, text_of
from tests.support.eval_datasets import QUESTIONS, frame_jpeg

_FRAMES = {data_url(frame_jpeg(frame)): frame for frame in range(40)}


def frame_of(body):
    return _FRAMES[images_of(body)[0]]


def perfect(body):
    choices = next(choices for text, choices in QUESTIONS.values() if text in text_of(body))
    return choices[frame_of(body) % len(choices)]


def planned(folder, dataset, server, *, blind=False, circular=False, split=None):
    answerer = ChatAnswerer(ChatModel(server.endpoint(), attempts=1))
    setup = setup_of(answerer, blind=blind, circular=circular)
    return plan_evaluation(folder, dataset, setup, split=split), answerer


def evaluate(folder, dataset, script, **options):
    """The summary, and the requests that it took."""
    with ChatServer(script) as server:
        _, answerer = planned(folder, dataset, server, **options)
        return answer_and_score(folder, answerer), server.requests


def score_predictions(folder, dataset, path, **options):
    plan_evaluation(folder, dataset, predictions_setup(path, **options)[0], predictions=path)
    return score_evaluation(folder)


def choice_prompt(question, choices):
    return prompt_for_case(Path(), Case("id", ("image",), question, Choice(choices[0], choices)))
