"""A resumed run must not mix old labels with new, so a change of labels needs a new version."""

import json

import pytest

from tests.questions.pinned_labels import FAMILIES, PINNED, labels_today, roughly, version_of


@pytest.mark.parametrize("family", FAMILIES)
def test_labels_change_only_with_a_new_revision(family):
    pinned = json.loads(PINNED.read_text()).get(family, {})
    advice = "pin its labels with `python -m tests.questions.pinned_labels`"
    assert pinned.get("version") == version_of(family), f"{family} has a new version; {advice}"
    assert pinned["labels"], f"no pinned scene gives {family} a label; add one"
    assert labels_today()[family] == roughly(pinned["labels"]), f"raise its revision, then {advice}"
