"""A Hugging Face imagefolder with a dataset card, and a task that lets lmms-eval run it."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

import groundqa
from groundqa.dataset import reviews
from groundqa.dataset.balance import AnswerTally, Prompt
from groundqa.dataset.cases import Case, Number, Point, iter_cases
from groundqa.dataset.exports.selection import (
    UNASSIGNED,
    Copies,
    File,
    Selection,
    Splits,
    SpooledCases,
    answer_text,
)
from groundqa.dataset.label_accuracy import Stratum, label_accuracy, samples_of
from groundqa.dataset.partitions import HELD_OUT, TEST, TRAIN
from groundqa.dataset.provenance import Source, sources_of
from groundqa.dataset.summary import Guessability
from groundqa.errors import InputError
from groundqa.files.durable import json_line

TEMPLATES = Path(__file__).with_name("templates")
_READER = "groundqa_reader"
_READER_MODULES = ("scoring/replies/*.py", "chat/letters.py", "chat/points.py")
_TYPED_FROM_BYTES = 5 << 20  # `datasets` takes a column's type from so much of a split's start
# The hub refuses a card whose `license` is not on its list. Any other goes in the card's text.
_HUB_LICENCE = re.compile(
    r"mit|apache-2\.0|bsd-[23]-clause|cc0-1\.0|odbl|odc-by|pddl|cdla-(permissive-[12]|sharing-1)\.0"
    r"|cc-by(-nc)?(-sa|-nd)?-4\.0|cc-by(-sa|-nc|-nc-sa|-nc-nd)?-3\.0|[al]?gpl-3\.0|unknown"
)


def hugging_face_files(selection: Selection, splits: Splits) -> Iterator[File]:
    sources = sources_of(selection.root)  # so that a damaged record is refused before any is sent
    undivided = re.sub(
        r"\W+", "_", selection.split or (TRAIN if selection.worked_answers else TEST)
    )
    splits = {name or undivided: cases for name, cases in splits.items()}
    tallies: defaultdict[str, AnswerTally] = defaultdict(AnswerTally)
    unused = {"file_names", "mask_base64"}
    for split, cases in splits.items():
        for case in cases:
            tallies[split].add(Prompt(case.family, case.question, case.choices), case.answer.value)
            unused -= {"file_names"} if case.images[1:] else set()
            unused -= {"mask_base64"} if isinstance(case.answer, Point) else set()
    for split, cases in splits.items():
        for path, content in _split_files(selection, cases, unused, is_alone=len(splits) == 1):
            yield f"{split}/{path}", content
    name = selection.root.resolve().name
    yield "README.md", _card(selection, name, sources, tallies)
    task = "groundqa_" + re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
    scored = next(split for split in (*HELD_OUT[::-1], UNASSIGNED, *splits) if split in splits)
    # `datasets` would take a path with "eval" or "test" in it for a split.
    yield "lmms/task.yaml", [_render("task.yaml", task=task, split=scored)]
    yield from _task_code()


def _task_code() -> Iterator[File]:
    """The task's functions, with a copy of the code that reads replies.

    The copy has a name of its own, so that it scores alike whichever GroundQA is installed, if any.
    """
    package = Path(groundqa.__file__).parent
    sources = {"utils.py": TEMPLATES / "task_utils.py"} | {
        f"{_READER}/{path.relative_to(package).as_posix()}": path
        for pattern in _READER_MODULES
        for path in sorted(package.glob(pattern))
    }
    for name, path in sources.items():
        code = path.read_text("utf-8").replace("\nfrom groundqa.", f"\nfrom {_READER}.")
        yield f"lmms/{name}", [code.encode()]


def _split_files(
    selection: Selection, cases: SpooledCases, unused: set[str], *, is_alone: bool
) -> Iterator[File]:
    copies, begins_with_choices = Copies(selection.root, "images"), False
    with TemporaryFile() as rows:
        for case in cases:
            yield from copies.add(case.images)
            row = _row(selection, case, [copies[image] for image in case.images])
            begins_with_choices |= bool(case.choices) and rows.tell() < _TYPED_FROM_BYTES
            rows.write(json_line({column: row[column] for column in row if column not in unused}))
        rows.seek(0)
        # Every split must have the same types, and an empty list has none.
        is_typed = begins_with_choices or is_alone
        yield "metadata.jsonl", rows if is_typed else map(_with_typed_choices, rows)


def _row(selection: Selection, case: Case, images: list[str]) -> dict[str, Any]:
    answer = case.answer
    mask = (selection.root / answer.mask).read_bytes() if isinstance(answer, Point) else b""
    unit = answer.unit if isinstance(answer, Number) else selection.points if mask else ""
    return {
        "file_name": images[-1],
        "file_names": images,
        "id": case.id,
        "question": case.question,
        "choices": case.choices,
        "answer": answer_text(case),
        "answer_type": answer.type,
        "unit": unit,
        "family": case.family,
        "prompt": selection.prompt(case),
        "reply": selection.expected_reply(case),
        "mask_base64": base64.b64encode(mask).decode(),
    }


def _with_typed_choices(line: bytes) -> bytes:
    row = json.loads(line)
    return json_line(row | {"choices": row["choices"] or [""]})


def _card(
    selection: Selection, name: str, sources: list[Source], tallies: dict[str, AnswerTally]
) -> Iterable[bytes]:
    try:
        reviewed = reviews.standings(reviews.read_reviews(selection.lists))
    except InputError:  # the labels are as generated, or choosing the cases would have refused
        reviewed = None
    cases = iter_cases(selection.root, generated=True, snapshot=selection.snapshot)
    samples = samples_of(cases, reviewed) if reviewed else {}
    families: defaultdict[str, dict[str, Guessability]] = defaultdict(dict)
    for split, tally in tallies.items():
        for family in {prompt.family for prompt in tally.answers}:
            families[family][split] = Guessability.of(tally, family)
    licence = " ".join((selection.licence or "").split())
    listed = _HUB_LICENCE.fullmatch(re.sub(r"\s", "-", licence.lower()))
    yield _render(
        "card.md",
        name=name,
        pretty_name=re.sub(r"[^\w.-]+", " ", name),
        version=groundqa.__version__,
        licence=licence,
        licence_id=listed[0] if listed else "other" if licence else "unknown",
        splits={split: Guessability.of(tally) for split, tally in tallies.items()},
        families=dict(sorted(families.items())),
        sources=sources,
        accuracy=label_accuracy([Stratum.of(*sample) for sample in samples.values()]),
        sampled=sum(len(sample) for _, sample in samples.values()),
        reviewed=None if reviewed is None else len(reviewed),
        notes=selection.notes(),
    )


def _as_code(text: str) -> str:
    """Markdown in which nothing of the text can be taken for Markdown or HTML."""
    return "`" + (re.sub(r"[`|\s\x00-\x1f]+", " ", text) or " ") + "`"


def _render(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["code"] = _as_code
    environment.filters["percent"] = lambda share: f"{share:.1%}"
    return environment.get_template(template).render(values).encode(errors="replace")
