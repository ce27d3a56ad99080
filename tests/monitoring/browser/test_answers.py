"""The form that classifies an object."""

import random

import pytest
from playwright.sync_api import expect

from hedgerow_service.cli.answers import headline
from tests.monitoring.browser.support import classify, visit


def test_the_form_shows_the_services_answer_or_its_complaint(page, server, drifted):
    visit(page, server, "drifted")
    classify(page, {"amount": "50"})
    mark = drifted.classify({"amount": 50})["small"]
    first = page.locator("#answer tbody tr").first
    expect(first.locator("th")).to_have_text("small")
    expect(first.locator(".badge")).to_have_text(mark.mark)
    expect(first).to_contain_text(mark.why)
    expect(page.locator("#answer .headline")).to_have_text("Answer: small")

    classify(page, {"amount": "lots"})
    expect(page.locator("#answer .error")).to_contain_text("amount")


def test_the_headline_is_the_terminals_under_every_strategy(page, server, client):
    model = client.model("unsure")
    model.learn_many([{"x": 1}] * 30 + [{"x": 2}] * 200, ["a", "b"] * 15 + ["c"] * 200)
    visit(page, server, "unsure")
    expect(page.locator("#strategy option")).to_have_count(6)
    meanings, lines = set(), set()
    for strategy in [one.get_attribute("value") for one in page.locator("#strategy option").all()]:
        page.locator("#strategy").select_option(strategy)
        meanings.add(page.locator("#strategy-meaning").inner_text())
        for x in 1, 2:
            classify(page, {"x": str(x)})
            lines.add(line := headline(model.classify({"x": x}, strategy=strategy)).plain)
            expect(page.locator("#answer .headline")).to_have_text(line)
    assert len(meanings) == 6
    assert "Answer: c" in lines
    assert any("Only a guess" in line and "also possible" in line for line in lines)

    page.locator("#alpha").fill("0.3")
    model.learn({"x": 1, "late": 1}, "a")
    expect(page.get_by_label("late", exact=True)).to_be_visible()
    expect(page.locator("#alpha")).to_have_value("0.3")
    model.update({"alpha": "0.2", "strategy": "c"})
    expect(page.locator("#alpha")).to_have_value("0.2")
    expect(page.locator("#strategy")).to_have_value("c")


@pytest.fixture(scope="module")
def tickets(client):
    rng, objects, labels = random.Random(0), [], []
    for _ in range(400):
        word, label = rng.choice([("refund", "billing"), ("crash", "bugs")])
        sent = f"2026-03-{rng.randint(1, 28):02}T{rng.randint(0, 23):02}:00:00Z"
        body = f"{rng.choice(['hello', 'dear team'])}, about the {word} {rng.randint(1, 9)}"
        objects.append({"body": body, "sent": sent, "vip": rng.random() < 0.5, "plan": "caf\u00e9"})
        labels.append(label)
    model = client.model("tickets")
    model.create(declared={"body": "text", "sent": "time"})
    model.learn_many(objects, labels, ids=[f"t{n}" for n in range(400)])
    return model


def test_text_and_time_get_their_words_and_precedents(page, server, tickets):
    values = {"body": "hello,\nabout the refund", "sent": "2026-03-05T10:00:00Z"}
    answer = tickets.classify(values | {"vip": True, "plan": "caf\u00e9"}, explain=True)
    assert answer.best == "billing"
    assert answer.precedents
    visit(page, server, "tickets")
    classify(page, values | {"vip": "TRUE", "plan": "cafe\u0301 "})
    expect(page.locator("#answer .clues tbody th")).to_have_text([c.text for c in answer.clues])
    expect(page.locator("#answer .clues tr", has_text='"refund"')).to_contain_text("for")
    expect(page.locator("#answer .precedents tbody th")).to_have_text(
        [one.id for one in answer.precedents]
    )
    expect(page.locator("#answer .warning")).to_have_count(0)
    expect(page.locator("#rules li", has_text="billing").first).to_contain_text("refund")
    assert page.get_by_label("sent", exact=True).get_attribute("placeholder").startswith("2026-03")


def test_the_change_that_it_suggests_earns_the_yes(page, server, drifted):
    visit(page, server, "drifted")
    page.get_by_label("What would earn a yes for").select_option("small")
    classify(page, {"amount": "900"})
    [edit] = drifted.classify({"amount": 900}, toward="small").toward.edits
    expect(page.locator("#answer .toward li")).to_have_text([edit.text])
    page.get_by_role("button", name="Try this change").click()
    expect(page.locator("#answer .headline")).to_have_text("Answer: small")
    expect(page.locator("#answer .toward")).to_contain_text("It has that yes")
    expect(page.locator("#answer")).to_be_focused()
