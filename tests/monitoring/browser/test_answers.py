"""The form that classifies an object, and the review queue."""

import random

import pytest
from playwright.sync_api import expect

from tests.monitoring.browser.support import classify, visit
from tests.monitoring.support import MARKUP, halves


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


def test_an_answer_without_a_yes_is_a_guess_and_strategies_are_explained(page, server, client):
    model = client.model("unsure")
    model.learn_many([{"x": 1}] * 3, ["a", "b", "a"])
    visit(page, server, "unsure")
    classify(page, {"x": "1"})
    headline = page.locator("#answer .headline")
    expect(headline).to_have_text("guess No class has a yes. The best guess is a.")
    meanings = set()
    for option in page.locator("#strategy option").all():
        page.locator("#strategy").select_option(option.get_attribute("value"))
        meanings.add(page.locator("#strategy-meaning").inner_text())
    assert len(meanings) == 6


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
    values = {"body": "hello,\nI want a refund", "sent": "2026-03-05T10:00:00Z"}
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


def test_one_key_labels_and_the_model_is_seen_to_improve(page, server, client):
    model = client.model("reviewed")
    model.learn_many([{"x": 0.1}] * 4, ["a", MARKUP, "a", "a"])
    model.classify_many([{"x": 0.9}] * 20, ids=[f"p{n:02}" for n in range(20)])
    ids = [one.id for one in model.review_queue(by="age")]
    visit(page, server, "reviewed", view="review", order="age")
    shown = page.locator("#reviewed > h3")
    expect(page.locator("#labels button")).to_have_text(["1a", f"2{MARKUP}"])
    expect(page.locator("#reviewed .headline")).to_contain_text("The best guess is a.")
    for its_id, key in zip(ids, ["s", "1", *"2" * 12], strict=False):
        expect(shown).to_contain_text(its_id)
        page.keyboard.press(key)
    expect(shown).to_contain_text(ids[14])
    expect(page.locator("#reviewed .headline")).to_contain_text(MARKUP)
    expect(page.locator("#waiting tbody tr").first).to_contain_text(f"{ids[15]}a{MARKUP}")
    expect(page.locator("#review-progress")).to_contain_text("13 objects. The model had 1 right")
    assert {one.id for one in model.review_queue()} == {ids[0], *ids[14:]}

    page.keyboard.press("b")
    expect(shown).to_contain_text(ids[13])
    page.get_by_label("Another class").fill("new 1")
    page.keyboard.press("Enter")
    expect(page.locator("#labels")).to_contain_text("3new 1")
    learned = {one.name: one.learned for one in model.stats().classes}
    assert learned == {"a": 4, MARKUP: 12, "new 1": 1}
    page.keyboard.press("a")
    expect(shown).to_contain_text(ids[0])


def test_a_multilabel_object_gets_several_classes(page, server, client):
    model = client.model("tags")
    model.create({"multilabel": "true"})
    objects, labels = halves(200)
    model.learn_many(objects, [[label] for label in labels])
    model.classify({"x": 0.1, "account": 2**60 + 1}, id="only")
    visit(page, server, "tags", view="review")
    expect(page.locator("#labels [aria-pressed=true]")).to_have_attribute("value", "a")
    expect(page.locator("#reviewed dd").first).to_have_text(str(2**60 + 1))
    page.locator("#labels [value=b]").click()
    page.keyboard.press("l")
    expect(page.locator("#reviewed")).to_contain_text("Nothing waits for a label")
    assert sum(one.learned for one in model.stats().classes) == 202
