import pytest

from tests.support.faults import inject_faults


@pytest.mark.services
def test_no_fault_loses_or_doubles_a_frame(tmp_path):
    outcome = inject_faults(tmp_path, count=8, seed=1)
    assert len(outcome.faults) == 8
    assert outcome.frames_claimed_again > 0
    assert outcome.damage == []
