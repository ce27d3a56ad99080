"""The page's verdict, charts and timeline, in a real browser."""

import itertools
import random
from unittest import mock

import pytest
from playwright.sync_api import expect

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Moment
from hedgerow_service.monitoring.history import _MARKS_MAX
from hedgerow_service.server import page_routes
from tests.monitoring.browser.support import classify, install, visit
from tests.monitoring.support import (
    CHANGE,
    MARKUP,
    ODD_CATEGORY,
    ODD_FEATURE,
    TOTAL,
    Scrape,
    halves,
    payments,
)

DAY_MS = 86_400_000
# How many pixels of a chart have a colour, as its lines do and its grid and labels do not.
COLOURED = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let found = 0;
  for (let i = 0; i < data.length; i += 4) {
    found += data[i + 3] > 200 && Math.abs(data[i] - data[i + 1]) > 20;
  }
  return found;
}"""
# From now on, `labels` gets each text that a chart draws, and whether it fits on its canvas.
RECORD_LABELS = """() => {
  const { fillText } = CanvasRenderingContext2D.prototype;
  window.labels = [];
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    const { actualBoundingBoxLeft: left, actualBoundingBoxRight: right } = this.measureText(text);
    const fits = x >= left && x + right <= this.canvas.width;
    labels.push([text, fits]);
    fillText.call(this, text, x, y);
  };
}"""


def test_event_metric_and_chart_agree_on_the_drift(page, server, drifted):
    alarms = [event for event in drifted.events() if event.cause == "drift"]
    assert {alarm.class_name for alarm in alarms} == {MARKUP, "routine"}
    assert all(CHANGE < alarm.learned < CHANGE + 100 for alarm in alarms)
    assert abs(alarms[0].began - CHANGE) < 30

    scrape = Scrape(server)
    latest = {alarm.class_name: alarm for alarm in alarms}
    assert scrape.by("class", "last_drift_objects", model="drifted") == {
        name: alarm.learned for name, alarm in latest.items()
    }
    assert scrape.by("class", "last_drift_timestamp_seconds", model="drifted") == {
        name: alarm.at.unix_ms / 1000 for name, alarm in latest.items()
    }
    counted = scrape.by("class", "drift_alarms_total", model="drifted")
    assert counted["small"] == 0
    assert sum(counted.values()) == len(alarms)

    visit(page, server, "drifted")
    marks = page.locator("#rebuild-chart .drift-mark")
    # The change moves two regions of "routine". Alarms share a mark only if they are close.
    expect(marks).to_have_count(1 + (alarms[-1].learned - alarms[0].learned > TOTAL / _MARKS_MAX))
    expect(marks.filter(has_text="small")).to_have_count(0)
    mark = marks.first
    expect(mark).to_contain_text(MARKUP)
    assert f"at object {alarms[0].learned:,}" in mark.get_attribute("title")
    plot = page.locator("#rebuild-chart .u-over").bounding_box()
    drawn_at = (mark.bounding_box()["x"] - plot["x"]) / plot["width"] * TOTAL
    assert drawn_at == pytest.approx(alarms[0].learned, abs=10)

    over = page.locator("#rebuild-chart .u-over")
    # A mark under the pointer would show its own title in place of the values.
    over.hover(position={"x": plot["width"] * (CHANGE + 85) / TOTAL, "y": 50})
    [period] = [p for p in drifted.stats().by_objects[100] if p.start == CHANGE]
    assert period.tally.rebuilt
    values = page.locator("#rebuild-chart .u-value")
    expect(values).to_have_text(["3,001–3,100", f"{period.tally.shares['rebuild_rate']:.1%}"])
    expect(page.locator("#state")).to_have_text("drifting")
    expect(page.locator("#culprit")).to_contain_text("amount")

    page.evaluate(RECORD_LABELS)
    page.get_by_label("Time", exact=True).check()
    expect(page.locator("#rebuild-chart .u-label").first).to_have_text("time")
    expect(mark).to_contain_text(MARKUP)
    page.wait_for_function("() => labels.some(([text]) => text.includes(':'))")
    assert [text for text, fits in page.evaluate("labels") if not fits] == []


def test_users_text_stays_text_in_every_panel(page, server, drifted):
    visit(page, server, "drifted")
    page.get_by_label("Tree to draw").select_option(MARKUP)
    classify(page, {"amount": "300", ODD_FEATURE: ODD_CATEGORY + "!"})
    for panel in "rebuild-chart", "rules", "changes", "classes", "tree", "answer":
        expect(page.locator(f"#{panel}")).to_contain_text(MARKUP)
    expect(page.locator("#answer .warning")).to_contain_text("<script>")
    expect(page.locator("main img, main script, #fields b")).to_have_count(0)


def test_it_updates_live_without_disturbing_typing(page, server, client):
    model = client.model("live")
    model.create()
    visit(page, server, "live")
    expect(page.locator("#status")).to_contain_text(
        f"hedgerow learn live FILE --target COLUMN --server {server.address}"
    )
    model.learn_many(*payments(0, 2000))
    expect(page.locator("#state")).to_have_text("stable")
    page.get_by_label("amount", exact=True).fill("12")
    model.learn({"amount": 5, "late": 1}, "small")
    expect(page.locator("#size")).to_contain_text("2,001 objects")
    expect(page.get_by_label("late", exact=True)).to_be_visible()
    expect(page.get_by_label("amount", exact=True)).to_have_value("12")
    expect(page.get_by_label("amount", exact=True)).to_be_focused()

    model.delete()
    expect(page.locator("#trouble")).to_contain_text("Cannot show this model")
    expect(page.locator("#model")).to_be_hidden()


def test_it_fits_a_narrow_screen(page, server, drifted):
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, server, "drifted")
    page.get_by_role("button", name="Classify").click()
    expect(page.locator("#answer .marks-table")).to_be_visible()
    expect(page.locator("#tree .node").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert 250 < page.locator("#rebuild-chart canvas").bounding_box()["width"] < 340


def test_random_labels_bring_a_warning_to_the_page_and_the_metrics(page, server, client):
    model = client.model("spoilt")
    model.learn_many(*halves(1500))
    visit(page, server, "spoilt")
    expect(page.locator("#state")).to_have_text("stable")
    assert Scrape(server).total("answers_degraded", model="spoilt") == 0
    model.learn_many(*halves(2500, noise=1, seed=1))
    expect(page.locator("#state")).to_have_text("degraded")
    accuracy = model.stats().recent.shares["accuracy"]
    expect(page.locator("#summary")).to_contain_text(f"Accuracy has fallen to {accuracy:.1%}")
    expect(page.get_by_role("link", name="spoilt")).to_contain_text("degraded")
    scrape = Scrape(server)
    assert scrape.total("answers_degraded", model="spoilt") == 1
    assert scrape.total("recent_accuracy_ratio", model="spoilt") == accuracy


def test_the_verdict_gives_the_present_rule_and_not_the_alarms(page, server, drifted):
    alarms = [event for event in drifted.events() if event.cause == "drift"]
    alarm = max(alarms, key=lambda event: event.rows_dropped)
    [concept] = drifted.concepts(alarm.class_name)
    assert concept.complexes[0].rule != alarm.after.text
    visit(page, server, "drifted")
    rules = [alarm.before.text, *(one.rule for one in concept.complexes[:3])]
    expect(page.locator("#culprit code")).to_have_text(rules)


@pytest.mark.parametrize("nights", [1, 20])
def test_charts_by_time_show_files_that_were_learned_in_one_go(page, server, client, nights):
    model = Model()
    for night in range(nights):
        at = Moment(night + 1, (20_000 + night) * DAY_MS)
        model.learn(Batch.from_objects(*halves(100, seed=night)), at)
    install(client, f"nights-{nights}", model)
    visit(page, server, f"nights-{nights}", axis="time")
    expect(page.locator("#rebuild-chart .u-value").first).to_contain_text("100 objects")
    expect(page.locator("#one-go")).to_be_visible(visible=nights == 1)
    for chart in "rebuild", "outcome", "quality":
        canvas = page.locator(f"#{chart}-chart canvas").element_handle()
        page.wait_for_function(f"canvas => ({COLOURED})(canvas) >= {15 * nights}", arg=canvas)


def test_long_term_marks_are_where_the_drifts_were(page, server, client):
    model, turns = Model(), [31_000, 3000, 4000, 2000]
    for turn, count in enumerate(turns):
        model.learn(Batch.from_objects(*halves(count, seed=turn, names=["ab", "ba"][turn % 2])))
    install(client, "long", model)
    visit(page, server, "long", span="long")
    marks = page.locator("#rebuild-chart .drift-mark")
    expect(marks).to_have_count(3)
    plot = page.locator("#rebuild-chart .u-over").bounding_box()
    shares = [(mark.bounding_box()["x"] - plot["x"]) / plot["width"] for mark in marks.all()]
    assert [share * sum(turns) for share in shares] == pytest.approx([31e3, 34e3, 38e3], abs=150)


def test_the_timeline_holds_still_while_it_is_read(page, server, client):
    model, rng = client.model("busy"), random.Random(0)
    model.create({"preset": "exact"})

    def learn():
        model.learn_many([{"x": rng.random()} for _ in range(30)], rng.choices("ab", k=30))
        return f"object {model.events()[-1].learned} "

    earlier, newest = learn(), page.locator("#changes li").first
    visit(page, server, "busy")
    expect(newest).to_contain_text(earlier)
    newest.hover()
    later = learn()
    expect(page.locator("#newer")).to_be_visible()
    assert earlier in newest.inner_text()
    page.mouse.wheel(0, 100)
    page.wait_for_function("() => document.getElementById('changes').scrollTop > 0")
    page.locator("#newer").hover()
    assert earlier in newest.inner_text()
    page.locator("#newer").click()
    expect(newest).to_contain_text(later)

    while len(model.events()) <= 60:
        learn()
    page.reload()
    total = len(model.events())
    expect(page.locator("#older")).to_contain_text(f"The latest 30 of {total} ")
    for shown in 60, total:
        page.get_by_role("button", name="Show older").click()
        expect(page.locator("#changes li")).to_have_count(shown)
    expect(page.locator("#older")).to_be_empty()


def test_updates_and_versions_are_on_the_timeline(page, server, client):
    model = client.model("steered")
    model.learn_many(*halves(200))
    model.save("v1")
    model.learn_many(*halves(200, seed=1))
    model.update(rename={"a": MARKUP})
    visit(page, server, "steered", changes="actions")
    expect(page.locator("#changes .badge")).to_have_text(["update", "save"])
    expect(page.locator("#changes li").first).to_contain_text(MARKUP)
    expect(page.locator("#rebuild-chart .action-mark")).to_have_text(["save", "update"])

    page.get_by_role("button", name="Pause").click()
    page.get_by_label("Long term").check()
    page.locator("#versions").get_by_role("link", name="v1").click()
    expect(page.locator("#name")).to_have_text("steered@v1")
    expect(page.locator("#name")).to_be_focused()
    expect(page.get_by_label("Long term")).to_be_checked()
    expect(page.locator("#size")).to_contain_text("200 objects")
    assert set(page.locator("#classes tbody th").all_inner_texts()) == {"a", "b"}
    page.get_by_role("link", name="the live model").click()
    expect(page.locator("#size")).to_contain_text("400 objects")
    expect(page.locator("#trouble")).to_be_hidden()

    page.get_by_role("button", name="Resume").click()
    saved_as = model.rollback("v1")
    flags = page.locator("#rebuild-chart .action-mark .flag")
    expect(flags).to_have_text(["save, rollback"])
    model.learn_many(*halves(400, seed=2))  # The chart now reaches past the undone update.
    expect(page.locator("#size")).to_contain_text("600 objects")
    expect(flags).to_have_text(["save, rollback"])
    expect(flags).to_be_visible()
    expect(page.locator("#changes li", has_text="rename")).to_contain_text("since undone")
    model.rollback(saved_as)
    expect(flags).to_have_text(["save", "update, rollback"])
    expect(page.locator("#changes li", has_text="rename")).not_to_contain_text("since undone")


def test_the_timeline_outlives_a_rollback_to_an_empty_version(page, server, client):
    model = client.model("emptied")
    model.create()
    model.save("blank")
    model.learn_many(*halves(50))
    saved_as = model.rollback("blank")
    visit(page, server, "emptied")
    expect(page.locator("#state")).to_have_text("empty")
    expect(page.locator("#changes .badge:visible")).to_have_text(["rollback", "save"])
    expect(page.get_by_role("link", name=saved_as)).to_be_visible()
    expect(page.locator("#rebuild-chart")).to_be_hidden()


def test_the_list_is_fresh_however_costly_and_agrees_with_the_card(
    page, server, client, monkeypatch
):
    ticks = itertools.count(step=1000)
    monkeypatch.setattr(page_routes, "time", mock.Mock(thread_time=lambda: next(ticks)))
    models = [client.model(name) for name in ("shown", "beside")]
    for model in models:
        model.learn_many(*payments(0, CHANGE))
    visit(page, server, "shown")
    states = [page.locator(f"#models [data-model={model.name}] small") for model in models]
    for state in page.locator("#state"), *states:
        expect(state).to_have_text("stable")
    for model in models:
        model.learn_many(*payments(CHANGE, TOTAL))
    for state in *states, page.locator("#state"):
        expect(state).to_have_text("drifting")


def test_a_keyboard_skips_the_list_and_reaches_the_figures_meanings(page, server, drifted):
    visit(page, server, "drifted")
    expect(page.locator("#state")).to_have_text("drifting")
    address = page.url
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_be_focused()
    assert page.url == address
    meaning = page.get_by_text("objects that changed a tree").first
    expect(meaning).to_be_hidden()
    page.locator("#pause").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(meaning).to_be_visible()
