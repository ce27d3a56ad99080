"""A trial gives the figures of two backtests, and says how far their difference can be trusted."""

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.evaluate import Backtest
from hedgerow.model import Model
from hedgerow.reports import Moment, Update
from hedgerow.settings import Settings
from hedgerow.trial import trial

ALPHA = 0.3  # A fifth of these tickets have a random team, so a stricter level gives no yes.


def tickets(rows, seed=0):
    """`queue` leaks the label, and `dice` is noise."""
    random = np.random.default_rng(seed)
    size, dice = random.random((2, rows))
    labels = np.where(random.random(rows) < 0.3, random.integers(3, size=rows), 3 * size // 1)
    teams = [("sales", "billing", "legal")[int(label)] for label in labels]
    cells = zip(size.tolist(), dice.tolist(), teams, strict=True)
    return [{"size": s, "dice": d, "queue": team[0]} for s, d, team in cells], teams


def taught(objects, labels, **settings):
    model = Model(Settings(alpha=ALPHA, **settings))
    model.learn(Batch.from_objects(objects, labels, [f"t{n}" for n in range(len(objects))]))
    return model


def without(name, objects):
    return [{key: value for key, value in one.items() if key != name} for one in objects]


def tried(model, **update):
    return trial(model.view(), Update(**update), lambda: None)


def assert_as_backtests(found, side, objects, labels, **settings):
    backtest = Backtest(
        Settings(alpha=ALPHA, **settings), declared=dict.fromkeys(objects[0], "numeric")
    )
    backtest.feed(Batch.from_objects(objects, labels))
    report = backtest.finish()
    for name in "accuracy", "yes_rate", "yes_precision":
        assert getattr(getattr(found, name), side) == pytest.approx(getattr(report, name))
    assert getattr(found.log_loss, side) == pytest.approx(report.log_loss, rel=0.01)
    assert getattr(found.rebuild_rate, side) == report.outcomes["rebuilt"] / report.rows


OBJECTS, TEAMS = tickets(1200)
HONEST = without("queue", OBJECTS)


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_setting_is_tried_on_the_window_and_nothing_changes(multilabel):
    model = taught(HONEST, TEAMS, window=900, multilabel=multilabel)
    before = model.view().to_bytes()
    found = tried(model, settings={"stop": "purity"})
    assert model.view().to_bytes() == before
    assert found.rows == 900
    rows, settings = (HONEST[300:], TEAMS[300:]), {"window": 900, "multilabel": multilabel}
    assert_as_backtests(found, "present", *rows, **settings)
    assert_as_backtests(found, "proposed", *rows, **settings, stop="purity")
    rebuilds = found.rebuild_rate
    assert rebuilds.proposed - rebuilds.present > rebuilds.margin > 0


def test_a_ban_shows_what_a_leak_was_worth_and_allowing_it_shows_the_reverse():
    model = taught(OBJECTS, TEAMS)
    banning = tried(model, ban=("queue",))
    assert_as_backtests(banning, "proposed", HONEST, TEAMS)
    assert banning.accuracy.present - banning.accuracy.proposed > 3 * banning.accuracy.margin > 0
    model.update(Update(ban=("queue",)), Moment())
    allowing = tried(model, allow=("queue",)).accuracy
    assert (allowing.proposed, allowing.present, allowing.margin) == pytest.approx(
        (banning.accuracy.present, banning.accuracy.proposed, banning.accuracy.margin)
    )


def test_a_merge_and_a_drop_are_judged_by_the_new_classes():
    model = taught(HONEST, TEAMS)
    merged = ["sales" if team == "billing" else team for team in TEAMS]
    assert_as_backtests(tried(model, rename={"billing": "sales"}), "proposed", HONEST, merged)
    kept = [row for row, team in enumerate(TEAMS) if team != "legal"]
    found = tried(model, drop=("legal",))
    assert found.rows == len(kept)
    assert_as_backtests(found, "proposed", *([its[row] for row in kept] for its in (HONEST, TEAMS)))


def test_an_update_that_alters_no_answer_makes_no_difference():
    found = tried(taught(HONEST, TEAMS), rename={"legal": "law"})
    for figure in found.accuracy, found.log_loss, found.yes_rate, found.rebuild_rate:
        assert (figure.proposed, figure.margin) == pytest.approx((figure.present, 0))


def test_the_margin_matches_the_spread_over_fresh_streams():
    found = [tried(taught(*tickets(600, seed)), ban=("queue",)).accuracy for seed in range(30)]
    gains = np.array([one.proposed - one.present for one in found])
    margins = np.array([one.margin for one in found])
    assert np.mean(abs(gains - gains.mean()) <= margins) >= 0.85
    assert margins.mean() < 3 * gains.std()


def test_text_and_times_keep_their_kinds():
    words = {"sales": "a quote for seats", "billing": "my invoice", "legal": "the contract terms"}
    objects = [{"body": words[team], "at": 3600.0 * row} for row, team in enumerate(TEAMS)]
    model = Model(declared={"body": "text", "at": "time"})
    model.learn(Batch.from_objects(objects, TEAMS))
    accuracy = tried(model, settings={"advisers": "none"}).accuracy
    assert accuracy.present == model.view().totals.shares["accuracy"] > 0.95
    assert accuracy.proposed < 0.45


def test_without_a_yes_there_is_no_precision():
    found = tried(taught(HONEST[:60], TEAMS[:60]), settings={"alpha": "1e-30"})
    assert (found.yes_precision, found.yes_rate.proposed) == (None, 0)


def test_it_stops_when_it_is_told_to():
    calls = iter(range(2))
    with pytest.raises(StopIteration):
        trial(taught(HONEST, TEAMS).view(), Update(ban=("dice",)), calls.__next__)


def test_what_cannot_be_tried_is_refused():
    with pytest.raises(InputError, match="needs 30 rows in the window, and it has 12"):
        tried(taught(HONEST[:12], TEAMS[:12]), ban=("dice",))
    with pytest.raises(InputError, match="criterion"):
        tried(taught(HONEST, TEAMS), settings={"criterion": "luck"})
