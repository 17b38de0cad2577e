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
EVALS = "evals"  # in the demo's home, with a folder for each candidate
_PICTURE_WIDTH_PX = 480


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
    "It gets only the picture and the question. It has a head start, though: the same detector "
    "found the objects that the questions are about.",
)
GUESSER = Candidate(
    "commonest-answer",
    "commonest-answer",
    "commonest-answer.html",
    "It never looks. It gives each question its usual answer, and points at the middle.",
)
CANDIDATES = (SMOLVLM, DETECTOR, GUESSER)


def board_of(evals: Path) -> Board:
    [board] = rank(Entrant(read_summary(evals / one.folder), one.report) for one in CANDIDATES)
    return board


def write_page(dataset: Path, home: Path, board: Board) -> Path:
    recording_map = read_map(dataset)
    pictures = (dataset / layout.image_path(one.frame_index) for one in recording_map.path)
    page = render(
        PAGE,
        "groundqa_cli.demo",
        board=board,
        figures=figures,
        descriptions={one.model: one.description for one in CANDIDATES},
        summary=read_record(RunRecord, dataset / layout.RUN_RECORD).summary,
        pictures=[picture_url(path, _PICTURE_WIDTH_PX) for path in pictures],
        map_drawing=draw_map(recording_map),
        home=shlex.quote(str(home)),
        evals=shlex.quote(str(home / EVALS)),
    )
    durable.write_text(dataset / PAGE, page)
    return dataset / PAGE
