import logging
from collections import Counter

from hedgerow_service.host.runtime import Count
from tests.faults.simulation import simulate

SEEDS = (*range(110), 329, 406)  # the last two lose a model just after its first write made it
STEPS = ("append", "log", "blobs", "checkpoints", "commit", "create", "heads")


def test_servers_agree_with_a_plain_replay_under_every_fault(caplog):
    caplog.set_level(logging.ERROR)
    counts = sum((simulate(seed).counts for seed in SEEDS), Counter())
    expected = ("is quarantined", "is stuck", "is gone", "cannot be loaded")
    assert all(any(words in r.getMessage() for words in expected) for r in caplog.records)
    assert not counts[Count.DIGEST_MISMATCHES] + counts[Count.TASK_FAILURES]
    # The seeds must really have met each fault, or agreeing would show little.
    met = {*Count, "late landings", "lost revisions", "quarantined by the sick", "repairs"}
    met |= {"updates", "rollbacks", "versions read", "imports", "labels by age"}
    met |= {"rows kept from coming back"}
    met -= {Count.DIGEST_MISMATCHES, Count.TASK_FAILURES, Count.CANCELLED_READS}
    met -= {Count.BACKLOG_REFUSALS, Count.MEMORY_REFUSALS, Count.STORE_FULL_REFUSALS}
    met |= {f"crash {when} {step}" for when in ("before", "after") for step in STEPS}
    assert not met - (+counts).keys()


def test_a_seed_replays_exactly():
    for seed in range(3):
        first, second = simulate(seed), simulate(seed)
        assert (first.trace, first.disk.entries) == (second.trace, second.disk.entries)
