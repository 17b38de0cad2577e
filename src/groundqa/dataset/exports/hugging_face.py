"""A Hugging Face imagefolder with a dataset card, and a task that lets lmms-eval run it."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from groundqa import __version__
from groundqa.dataset import layout, reviews
from groundqa.dataset.balance import AnswerTally, Prompt
from groundqa.dataset.cases import Case, Point, iter_cases, split_names
from groundqa.dataset.exports.json_formats import expected_reply
from groundqa.dataset.exports.selection import Copies, File, Selection, answer_text
from groundqa.dataset.label_accuracy import Stratum, label_accuracy, samples_of
from groundqa.dataset.prompts import prompt_for_case
from groundqa.dataset.provenance import sources_of
from groundqa.dataset.summary import Guessability
from groundqa.files.durable import json_line
from groundqa.files.text import read_lines

TEMPLATES = Path(__file__).with_name("templates")
SPLITS = ("train", "validation", "test")
# The hub refuses a card whose `license` is not on its list. Any other goes in the card's text.
_HUB_LICENCE = re.compile(
    r"mit|apache-2\.0|bsd-[23]-clause|cc0-1\.0|odbl|odc-by|pddl|cdla-(permissive-[12]|sharing-1)\.0"
    r"|cc-by(-nc)?(-sa|-nd)?-4\.0|cc-by(-sa|-nc|-nc-sa|-nc-nd)?-3\.0|[al]?gpl-3\.0|unknown"
)


@dataclass
class _Split:
    copies: Copies
    rows: IO[bytes] = field(default_factory=TemporaryFile)
    tally: AnswerTally = field(default_factory=AnswerTally)
    begins_with_choices: bool = False


def hugging_face_files(selection: Selection, index: str, image_folder: str) -> Iterator[File]:
    splits: dict[str, _Split] = {}
    unused = {"file_names", "mask_base64"}
    try:
        for case, name in _with_splits(selection):
            if name not in splits:
                splits[name] = _Split(Copies(selection.root, image_folder, f"{name}/"))
            split = splits[name]
            yield from split.copies.add(case.images)
            row = _row(selection, case, [split.copies[image] for image in case.images])
            split.begins_with_choices |= bool(case.choices) and split.rows.tell() < 5 << 20
            split.rows.write(json_line(row))
            split.tally.add(Prompt(case.family, case.question, case.choices), case.answer.value)
            unused -= {"file_names"} if case.images[1:] else set()
            unused -= {"mask_base64"} if row["mask_base64"] else set()
        for name, split in splits.items():
            # `datasets` takes a column's type from a split's first rows, and all must agree.
            untyped = not split.begins_with_choices and len(splits) > 1
            yield f"{name}/{index}", _finished_rows(split.rows, unused, [""] * untyped)
    finally:
        for split in splits.values():
            split.rows.close()
    name = selection.root.resolve().name
    yield "README.md", _card(selection, name, {n: split.tally for n, split in splits.items()})
    task = "groundqa_" + re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
    scored = "test" if "test" in splits else list(splits)[-1]
    # `datasets` would take a path with "eval" or "test" in it for a split.
    yield "lmms/task.yaml", [_render("task.yaml", task=task, split=scored)]
    yield "lmms/utils.py", [(TEMPLATES / "task_utils.py").read_bytes()]


def _with_splits(selection: Selection) -> Iterator[tuple[Case, str]]:
    """Each case with the name of its folder: the chosen split's, or else train or test."""
    ids: dict[str, set[str]] = {}
    if not selection.split:
        for name in (name for name in SPLITS if name in split_names(selection.lists)):
            ids[name] = {id for _, id in read_lines(layout.split_path(selection.lists, name))}
    if ids.keys() == {"validation"} or not any(ids.values()):
        name = re.sub(r"\W+", "_", selection.split or "test")
        yield from ((case, name) for case in selection.cases())
        return
    for case in selection.cases():
        names = [name for name in ids if case.id in ids[name]]
        if not names and len(ids) == 1:  # a lone train or test implies the other
            names = ["test" if "train" in ids else "train"]
        if not names:
            selection.left_out[f"they are in none of the splits {', '.join(ids)}"] += 1
        yield from ((case, name) for name in names)


def _row(selection: Selection, case: Case, images: list[str]) -> dict[str, Any]:
    answer = case.answer
    mask = (selection.root / answer.mask).read_bytes() if isinstance(answer, Point) else b""
    return {
        "file_name": images[-1],
        "file_names": images,
        "id": case.id,
        "question": case.question,
        "choices": case.choices,
        "answer": answer_text(case),
        "answer_type": answer.type,
        "family": case.family,
        "prompt": prompt_for_case(selection.root, case),
        "reply": expected_reply(case),
        "mask_base64": base64.b64encode(mask).decode(),
    }


def _finished_rows(rows: IO[bytes], unused: set[str], no_choices: list[str]) -> Iterator[bytes]:
    rows.seek(0)
    for row in map(json.loads, rows):
        row["choices"] = row["choices"] or no_choices
        yield json_line({column: value for column, value in row.items() if column not in unused})


def _card(selection: Selection, name: str, tallies: dict[str, AnswerTally]) -> Iterable[bytes]:
    reviewed = reviews.standings(reviews.read_reviews(selection.lists))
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
        version=__version__,
        licence=licence,
        licence_id=listed[0] if listed else "other" if licence else "unknown",
        splits={split: Guessability.of(tally) for split, tally in tallies.items()},
        families=dict(sorted(families.items())),
        sources=sources_of(selection.root),
        accuracy=label_accuracy([Stratum.of(*sample) for sample in samples.values()]),
        sampled=sum(len(sample) for _, sample in samples.values()),
        reviewed=len(reviewed),
        notes=selection.notes(),
    )


def _render(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    # As code, a name cannot be taken for Markdown or HTML.
    environment.filters["code"] = lambda text: "`" + re.sub(r"[`|\s]+", " ", str(text)) + "`"
    environment.filters["percent"] = lambda share: f"{share:.1%}"
    return environment.get_template(template).render(values).encode(errors="replace")
