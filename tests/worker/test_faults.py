import pytest

from tests.support.faults import KINDS, inject_faults


@pytest.mark.services
def test_no_fault_loses_doubles_or_misreports_anything(tmp_path):
    outcome = inject_faults(tmp_path, count=len(KINDS), seed=1)
    assert len(outcome.faults) == len(KINDS)
    assert outcome.frames_claimed_again > 0
    assert outcome.tasks_interrupted > 0
    assert outcome.damage == []
