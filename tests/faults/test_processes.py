import pytest

from tests.faults import processes


@pytest.mark.parametrize("shape", processes.FAULTS)
def test_no_acknowledged_object_is_lost_learned_twice_or_brought_back(shape, tmp_path):
    counts = processes.run(shape, len(processes.FAULTS[shape]), tmp_path)
    assert not processes.harm(counts)
    assert counts["objects acknowledged"]
    assert counts["retries"]
