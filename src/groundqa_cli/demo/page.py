"""The page that the demo ends on: the choice, the map, and what each model can do."""

import shlex
from pathlib import Path
from typing import NamedTuple

from groundqa.dataset import layout
from groundqa.dataset.object_map import read_map
from groundqa.dataset.records import read_record
from groundqa.dataset.summary import RunRecord
from groundqa.files import durable
from groundqa.reports.dataset import picture_url
from groundqa.reports.map_drawing import draw_map
from groundqa.reports.rendering import render
from groundqa.scoring import figures
from groundqa.scoring.ranking import Board, Entrant, rank
from groundqa.scoring.summary import read_summary

PAGE = "demo.html"
EVALS = "candidates"  # in the demo's home, whose `evals` also holds a leaderboard
_PICTURE_WIDTH_PX = 704


class Candidate(NamedTuple):
    model: str
    folder: str
    report: str  # beside the page
    description: str


SMOLVLM = Candidate(
    "hf:HuggingFaceTB/SmolVLM-500M-Instruct",  # the verifier, so it is downloaded already
    "smolvlm",
    "evaluation.html",
    "A small vision-language model, asked as any other would be.",
)
DETECTOR = Candidate(
    "detector-and-rules",
    "detector-and-rules",
    "detector-and-rules.html",
    "It looks, but is no language model. It takes an object detector's best box for each name, "
    "reads sides and points off the box's centre, and takes everything to be half a meter across. "
    "It gets only the picture and the question.",
)
GUESSER = Candidate(
    "commonest-answer",
    "commonest-answer",
    "commonest-answer.html",
    "It never looks. It gives each question its usual answer, and points at the middle.",
)
CANDIDATES = (SMOLVLM, DETECTOR, GUESSER)
HEAD_START = (
    f"{DETECTOR.model} has a head start: the labels are made from the same detector's boxes, "
    "so it is asked only about objects that this detector can find."
)


def board_of(evals: Path) -> Board:
    [board] = rank(Entrant(read_summary(evals / one.folder), one.report) for one in CANDIDATES)
    for row in board.standings:  # a phone has no room for the publisher
        row.title = row.title.rpartition("/")[2]
    return board


def write_page(dataset: Path, home: Path, board: Board) -> Path:
    recording_map = read_map(dataset)
    pictures = (dataset / layout.image_path(one.frame_index) for one in recording_map.path)
    page = render(
        PAGE,
        "groundqa_cli.demo",
        board=board,
        figures=figures,
        candidates={one.model: one for one in CANDIDATES},
        head_start=HEAD_START,
        summary=read_record(RunRecord, dataset / layout.RUN_RECORD).summary,
        pictures=[picture_url(path, _PICTURE_WIDTH_PX) for path in pictures],
        map_drawing=draw_map(recording_map),
        home=shlex.quote(str(home)),
        evals=shlex.quote(str(home / EVALS)),
    )
    durable.write_text(dataset / PAGE, page)
    return dataset / PAGE
