"""The web page, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from hedgerow_service import connect
from tests.monitoring.support import (
    CHANGE,
    MARKUP,
    ODD_CATEGORY,
    ODD_FEATURE,
    TOTAL,
    Scrape,
    payments,
)
from tests.servers import running


def visit(page, server, model=""):
    page.goto(f"http://{server.http_address}/" + (model and f"#model={model}"))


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
    mark = page.locator("#rebuild-chart .drift-mark")
    expect(mark).to_have_count(1)
    expect(mark).to_contain_text(MARKUP)
    expect(mark).not_to_contain_text("small")
    assert f"at object {alarms[0].learned:,}" in mark.get_attribute("title")
    plot = page.locator("#rebuild-chart .u-over").bounding_box()
    drawn_at = (mark.bounding_box()["x"] - plot["x"]) / plot["width"] * TOTAL
    assert drawn_at == pytest.approx(alarms[0].learned, abs=10)

    over = page.locator("#rebuild-chart .u-over")
    over.hover(position={"x": plot["width"] * (CHANGE + 50) / TOTAL, "y": 50})
    [period] = [p for p in drifted.stats().by_objects[100] if p.start == CHANGE]
    assert period.tally.rebuilt
    values = page.locator("#rebuild-chart .u-value")
    expect(values).to_have_text(["3,001–3,100", f"{period.tally.shares['rebuild_rate']:.1%}"])
    expect(page.locator("#state")).to_have_text("drifting")
    expect(page.locator("#culprit")).to_contain_text("amount")

    page.get_by_label("Time", exact=True).check()
    expect(page.locator("#rebuild-chart .u-label").first).to_have_text("time")
    expect(mark).to_contain_text(MARKUP)


def test_users_text_stays_text_in_every_panel(page, server, drifted):
    visit(page, server, "drifted")
    page.get_by_label("Tree to draw").select_option(MARKUP)
    page.get_by_label("amount").fill("900")
    page.get_by_label(ODD_FEATURE).fill(ODD_CATEGORY + "!")
    page.get_by_role("button", name="Classify").click()
    for panel in "rebuild-chart", "rules", "changes", "classes", "tree", "answer":
        expect(page.locator(f"#{panel}")).to_contain_text(MARKUP)
    expect(page.locator("#answer .warning")).to_contain_text("<script>")
    expect(page.locator("main img, main script, #fields b")).to_have_count(0)


def test_the_form_shows_the_services_answer_or_its_complaint(page, server, drifted):
    visit(page, server, "drifted")
    page.get_by_label("amount").fill("50")
    page.get_by_label("amount").press("Enter")
    mark = drifted.classify({"amount": 50})["small"]
    first = page.locator("#answer tbody tr").first
    expect(first.locator("th")).to_have_text("small")
    expect(first.locator(".badge")).to_have_text(mark.mark)
    expect(first).to_contain_text(mark.why)

    page.get_by_label("amount").fill("lots")
    page.get_by_label("amount").press("Enter")
    expect(page.locator("#answer .error")).to_contain_text("amount")


def test_rules_can_be_searched(page, server, drifted):
    visit(page, server, "drifted")
    concepts = {concept.name: concept for concept in drifted.concepts()}
    rules = page.locator("#rules li")
    expect(rules).to_have_count(sum(len(concept.complexes) for concept in concepts.values()))
    page.get_by_label("Search rules").fill("SMALL amount")
    expect(rules).to_have_count(len(concepts["small"].complexes))
    expect(rules.first).to_contain_text(f"{concepts['small'].complexes[0].support:,} objects")
    page.get_by_label("Search rules").fill("no such thing")
    expect(rules).to_have_text(["No rule holds all those words."])


def test_it_updates_live_without_disturbing_typing(page, server, client):
    model = client.model("live")
    model.create()
    visit(page, server, "live")
    expect(page.locator("#status")).to_contain_text("hedgerow learn live FILE")
    model.learn_many(*payments(0, 2000))
    expect(page.locator("#state")).to_have_text("stable")
    page.get_by_label("amount").fill("12")
    model.learn({"amount": 5, "late": 1}, "small")
    expect(page.locator("#size")).to_contain_text("2,001 objects")
    expect(page.get_by_label("late")).to_be_visible()
    expect(page.get_by_label("amount")).to_have_value("12")
    expect(page.get_by_label("amount")).to_be_focused()

    model.delete()
    expect(page.locator("#trouble")).to_contain_text("Cannot show this model")
    expect(page.locator("#model")).to_be_hidden()


def test_a_large_tree_opens_by_keyboard(page, server, client):
    model = client.model("stripes")
    model.create({"preset": "exact"})
    model.learn_many([{"x": x} for x in range(120)], ["ab"[x // 4 % 2] for x in range(120)])
    visit(page, server, "drifted")
    page.get_by_role("link", name="stripes").press("Enter")
    expect(page.locator("#name")).to_have_text("stripes")
    page.get_by_label("Tree to draw").select_option("a")
    expect(page.locator("#tree .meter").first).to_be_visible()
    root = page.locator("#tree .node code").first
    page.locator("#tree").focus()
    page.keyboard.press("Tab")
    expect(page.locator("#tree button:focus")).to_have_text(re.compile(r"\d+ leaves"))
    page.keyboard.press("Enter")
    expect(root).to_contain_text("x ")
    page.get_by_role("button", name="root").press("Enter")
    expect(root).to_have_text("all objects")


def test_it_fits_a_narrow_screen(page, server, drifted):
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, server, "drifted")
    page.get_by_role("button", name="Classify").click()
    expect(page.locator("#answer table")).to_be_visible()
    expect(page.locator("#tree .node").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert 250 < page.locator("#rebuild-chart canvas").bounding_box()["width"] < 340


def test_sign_in_then_an_empty_server_then_an_outage(page, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"read {'r' * 16}\nwrite {'w' * 16}\n")
    with running(tmp_path / "store", http="127.0.0.1:0", tokens_file=tokens) as server:
        visit(page, server)
        expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.locator("#sign-in-error")).to_contain_text("did not accept")
        page.keyboard.type("r" * 16 + "\n")
        expect(page.get_by_role("heading", name="No models yet")).to_be_visible()
        with connect(server.address, token="w" * 16) as client:
            client.model("first").learn_many(*payments(0, 50))
        expect(page.locator("#state")).to_have_text("warming up")
        expect(page.locator("#no-models")).to_be_hidden()
    expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    expect(page.locator("#size")).to_contain_text("50 objects")
