import logging
from collections import Counter

from hedgerow_service.host.runtime import Count
from tests.faults.simulation import simulate

SEEDS = 200
STEPS = ("append", "log", "blobs", "checkpoints", "commit", "create", "heads")


def test_servers_agree_with_a_plain_replay_under_every_fault(caplog):
    caplog.set_level(logging.ERROR)
    counts = sum((simulate(seed).counts for seed in range(SEEDS)), Counter())
    assert all("is quarantined" in record.getMessage() for record in caplog.records)
    assert not counts[Count.DIGEST_MISMATCHES]
    # The seeds must really have met each fault, or agreeing would show little.
    met = {*Count, "late landings", "lost revisions"}
    met -= {Count.DIGEST_MISMATCHES, Count.BACKLOG_REFUSALS}
    met |= {f"crash {when} {step}" for when in ("before", "after") for step in STEPS}
    assert not met - counts.keys()


def test_a_seed_replays_exactly():
    for seed in range(3):
        first, second = simulate(seed), simulate(seed)
        assert (first.trace, first.disk.entries) == (second.trace, second.disk.entries)
