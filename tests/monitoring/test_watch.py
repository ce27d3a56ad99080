"""The live terminal view, over a real client."""

import io
import json

import pytest
from rich.console import Console

from hedgerow.reports import Period, Tally
from hedgerow_service import connect
from hedgerow_service.cli import stats, terminal, watch
from hedgerow_service.errors import NotFoundError
from tests.monitoring.support import MARKUP, TOTAL, halves, payments
from tests.servers import running


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(watch, "_PAUSE_SECONDS_MAX", 0)


def drawn(screen, width=80):
    console = Console(file=io.StringIO(), width=width)
    console.print(screen)
    return console.file.getvalue()


def test_it_names_the_drift_and_marks_it_under_the_chart(drifted):
    text = drawn(next(watch.screens(drifted)))
    assert "DRIFTING" in text
    assert MARKUP in text
    assert "amount" in text.partition("was: ")[2].splitlines()[0]
    [alarm, *_] = [event for event in drifted.events() if event.cause == "drift"]
    [marks] = [line for line in text.splitlines() if line.strip() == "^"]
    assert marks.index("^") - watch._AXIS_WIDTH == (alarm.learned - 1) // 100


def test_now_is_the_present_rule(drifted):
    screen = watch.look(drifted)
    [concept] = drifted.concepts(screen.stability.event.class_name)
    assert concept.complexes[0].rule != screen.stability.event.after.text
    assert f"now: {concept.complexes[0].rule} -> {concept.name}" in drawn(screen, width=200)


def test_stats_warns_of_poor_answers_and_lists_actions(client, capsys):
    model = client.model("spoilt")
    model.learn_many(*halves(1500, names="12"))
    model.save("good")
    model.learn_many(*halves(2500, noise=1, seed=1, names="12"))
    spoilt = watch.look(model)
    assert "DEGRADED" in drawn(spoilt)
    assert "class 1" in drawn(spoilt) or "class 2" in drawn(spoilt)
    with terminal.out.capture() as shown:
        stats.show(model, live=False, as_json=False)
    assert "DEGRADED  Accuracy has fallen" in shown.get()
    assert "good" in shown.get()
    stats.show(model, live=False, as_json=True)
    assert json.loads(capsys.readouterr().out)["state"] == "degraded"

    model.rollback("good")
    model.learn_many(*halves(4000, noise=1, seed=2, names="12"))
    assert list(watch.look(model, spoilt).events) == model.events()


def test_the_last_few_rows_are_no_spike():
    periods = [Period(0, 100, Tally(100, rebuilt=1)), Period(100, 200, Tally(2, rebuilt=2))]
    assert stats.rebuild_rates(periods, 50) == {range(102): 3 / 102}


def test_it_follows_a_model_from_empty_through_its_replacement(client):
    model = client.model("followed")
    model.create()
    screens = watch.screens(model)
    assert "Nothing has been learned yet" in drawn(next(screens))
    for first in 0, 300:
        model.learn_many(*payments(first, first + 300))
        assert list(next(screens).events) == model.events()
    model.delete()
    model.learn_many(
        [{"x": x % 7} for x in range(400)], [f"[red]\x1b[2J{x % 7}" for x in range(400)]
    )
    screen = next(screens)
    assert list(screen.events) == model.events()
    assert r"[red]\x1b[2J" in drawn(screen, width=120)
    assert "\x1b" not in drawn(screen, width=20)


def test_an_outage_is_shown_and_a_missing_model_is_an_error(tmp_path):
    with running(tmp_path) as server:
        client = connect(server.address, retry_seconds=0)
        with pytest.raises(NotFoundError):
            watch.watch(client.model("absent"), Console(file=io.StringIO()))
        client.model("m").learn({"x": 1}, "a")
        screens = watch.screens(client.model("m"))
        assert "Warning" not in drawn(next(screens))
    with client:
        text = drawn(next(screens), width=300)
    assert "trying again" in text
    assert "m: 1 learned" in text


@pytest.mark.parametrize("is_terminal", [False, True])
def test_ctrl_c_ends_it_and_a_pipe_gets_a_line_for_each_change(drifted, monkeypatch, is_terminal):
    def thrice(model, screens=watch.screens):
        yield from (screen for _, screen in zip(range(3), screens(model), strict=False))
        raise KeyboardInterrupt

    monkeypatch.setattr(watch, "screens", thrice)
    monkeypatch.setenv("TERM", "xterm")
    console = Console(file=io.StringIO(), force_terminal=is_terminal, width=100)
    watch.watch(drifted, console)
    text = console.file.getvalue()
    assert f"drifted: {TOTAL:,} learned" in text
    assert ("Rebuild frequency" in text) == is_terminal
    assert (len(text.splitlines()) == 1) != is_terminal
