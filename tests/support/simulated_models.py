"""Many simulated models at once, as score sheets, whose true skill is known."""

from dataclasses import replace

import numpy as np

from groundqa.dataset.cases import load_cases
from groundqa.evaluation import Target, evaluate_predictions
from groundqa.scoring.sheet import CASE, Notes, Sheet, groups_of
from groundqa.scoring.skill import measure_skills
from tests.support.eval_datasets import write_rows


def evaluate_answers(dataset, folder, answer_to, split=None):
    """Evaluate a function of the case, as a predictions file."""
    rows = [{"id": case.id, "prediction": str(answer_to(case))} for case in load_cases(dataset)]
    path = write_rows(folder.with_suffix(".jsonl"), rows)
    return evaluate_predictions(
        Target(dataset, split, False, folder), path, blind=False, points=None
    )


def sheet_of(groups, labels, answers=None, *, unit, place=None, frame=None, kind=0):
    """A sheet of choices, or of numbers. Each argument has a number for each case."""
    cases = np.zeros(len(labels), CASE)
    cases["group"], cases["label"], cases["type"], cases["ability"] = groups, labels, kind, 1
    cases["answer"] = labels if answers is None else answers
    for name, numbers in (("unit", unit), ("name", unit), ("place", place), ("frame", frame)):
        cases["clusters"][name] = unit if numbers is None else numbers
    notes = Notes(questions_sha256="", stamp="", saw_dataset=True, families=["other"])
    return Sheet(cases, np.zeros((0, 2, 0), np.uint8), notes)


def simulate(sheet, skill, count, random, lasting=None, share=1.0):
    """Models that know a case with the chance `skill`, and else guess as its group's labels go.

    For `share` of the cases, a model knows all or none of those with the same number in `lasting`.
    """
    cases, shape = sheet.cases, (count, len(sheet.cases))
    luck = random.random(shape)
    if lasting is not None:
        shared = random.random((count, lasting.max() + 1))[:, lasting]
        luck = np.where(random.random(shape) < share, shared, luck)
    sources = np.zeros(shape, int)
    for rows in groups_of(cases["group"]):
        sources[:, rows] = random.choice(rows, (count, len(rows)))
    sources = np.where(luck < skill, np.arange(len(cases)), sources)
    models, is_point = [], sheet.is_point
    for source in sources:
        answered, hits = cases.copy(), sheet.hits.copy()
        answered["answer"] = cases["label"][source]
        hits[cases["point"][is_point], 0] = sheet.hits[cases["point"][source[is_point]], 1]
        models.append(replace(sheet, cases=answered, hits=hits))
    return models


def spatial_skills(models, *, with_intervals=False):
    scope = {"spatial": models[0].measures()["spatial"]}
    return measure_skills(models, scope, with_intervals=with_intervals)["spatial"]


def covered(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])
