"""The review queue."""

import itertools
import random

import pytest
from playwright.sync_api import expect

from tests.monitoring.browser.support import PLACES, press, visit
from tests.monitoring.support import MARKUP, halves

# Presses a key, and presses it again at the instant when the next object appears.
PRESS_TWICE = """(key) => new Promise((resolve) => {
  const options = { key, bubbles: true };
  const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", options));
  const shown = () => document.querySelector("#reviewed > h3").textContent;
  const first = shown();
  const observer = new MutationObserver(() => {
    if (shown() === first) return;
    observer.disconnect();
    press();
    document.querySelector(`[data-shortcut="${key}"]`).click();
    resolve();
  });
  observer.observe(document.getElementById("reviewed"), { childList: true });
  press();
})"""


def learned(model):
    return {one.name: one.learned for one in model.stats().classes}


def waiting(model):
    return [one.id for one in model.review_queue(by="age")]


@pytest.fixture
def queued(page, server, client, request):
    """A young model, open in Review, with the objects p0 to p3 waiting."""
    model = client.model(request.node.name[5:45])
    model.learn_many([{"x": 0.1}] * 4, ["a", "b", "a", "a"])
    model.classify_many([{"x": 0.9}] * 4, ids=["p0", "p1", "p2", "p3"])
    visit(page, server, model.name, view="review", order="age")
    expect(page.locator("#labels button").first).to_be_enabled()
    return model


def test_one_key_labels_and_the_model_is_seen_to_improve(page, server, client):
    model = client.model("reviewed")
    model.learn_many([{"x": 0.1}] * 4, ["a", MARKUP, "a", "a"])
    model.classify_many([{"x": 0.9}] * 6, ids=[f"p{n}" for n in range(6)])
    visit(page, server, "reviewed", view="review", order="age")
    expect(page.locator("#labels button")).to_have_text(["1a", f"2{MARKUP}"])
    expect(page.locator("#reviewed .headline")).to_contain_text("Only a guess: a (no class has")
    expect(page.locator("#waiting tbody tr").first).to_have_text("p1aa guess")
    press(page, "s", on="p0")
    press(page, "1", on="p1")
    expect(page.locator("#reviewed > h3")).to_contain_text("p2")
    model.learn_many([{"x": 0.9}, {"x": 0.1}] * 150, [MARKUP, "a"] * 150)
    press(page, "2", on="p2")
    expect(page.locator("#reviewed .headline")).to_have_text(f"Answer: {MARKUP}")
    expect(page.locator("#waiting tbody tr").first).to_have_text(f"p4a{MARKUP} yes")
    expect(page.locator("#review-progress")).to_contain_text("2 objects. The model had 1 right")
    assert waiting(model) == ["p0", "p3", "p4", "p5"]

    press(page, "b", on="p3")
    press(page, "1", on="p2")
    press(page, "a", on="p3")
    expect(page.locator("#reviewed > h3")).to_contain_text("p0")
    assert learned(model) == {"a": 155, MARKUP: 151}


def test_a_double_press_labels_one_object_and_the_skipped_still_wait(page, queued):
    page.evaluate(PRESS_TWICE, "2")
    page.get_by_label("Order of the queue").focus()
    for its_id in "p1", "p2", "p3":
        press(page, "s", on=its_id)
    expect(page.locator("#reviewed")).to_contain_text("Only the 3 objects that you skipped wait")
    assert waiting(queued) == ["p1", "p2", "p3"]
    page.get_by_label("Order of the queue").select_option("")
    expect(page.get_by_label("Order of the queue")).to_be_focused()


def test_another_class_is_made_only_when_that_is_confirmed(page, queued):
    field = page.get_by_label("Another class")
    field.fill(" B ")
    press(page, "Enter", on="p0")
    expect(page.locator("#reviewed > h3")).to_contain_text("p1")
    field.fill("nwe ")
    for _ in range(2):
        press(page, "Enter", on="p1")
    expect(page.locator("#new-class")).to_contain_text("no class “nwe”")
    assert learned(queued) == {"a": 3, "b": 2}
    field.fill("new ")
    field.press("Enter")
    page.get_by_role("button", name="Make it a new class").click()
    expect(page.locator("#labels")).to_contain_text("3new")
    assert learned(queued) == {"a": 3, "b": 2, "new": 1}


def test_a_second_reviewer_is_told_and_overwrites_nothing(page, queued):
    queued.label("p0", "a")
    press(page, "2", on="p0")
    expect(page.locator("#review-error")).to_contain_text("someone else has labelled p0")
    expect(page.locator("#reviewed > h3")).to_contain_text("p1")
    assert learned(queued) == {"a": 4, "b": 1}


def test_a_lost_reply_is_not_called_a_failure_and_counts_once(page, queued):
    def lose_reply(route):
        route.fetch()
        route.abort()

    page.route("**/Label", lose_reply, times=1)
    press(page, "2", on="p0")
    expect(page.locator("#reviewed > h3")).to_contain_text("p1")
    expect(page.locator("#review-error")).to_be_empty()

    page.route("**/Label", lose_reply, times=2)
    press(page, "2", on="p1")
    expect(page.locator("#review-error")).to_contain_text("not known whether p1 was labelled")
    page.keyboard.press("r")
    expect(page.locator("#review-progress")).to_contain_text("You have labelled 2 objects")
    expect(page.locator("#review-error")).to_be_empty()
    assert learned(queued) == {"a": 3, "b": 3}


def test_it_goes_on_when_its_model_is_made_anew(page, queued):
    press(page, "1", on="p0")
    expect(page.locator("#reviewed > h3")).to_contain_text("p1")
    queued.delete()
    queued.learn_many([{"y": 1}] * 2, ["c", "d"])
    queued.classify({"y": 2}, id="fresh")
    press(page, "2", on="fresh")
    expect(page.locator("#review-progress")).to_contain_text("You have labelled 1 object.")
    assert learned(queued) == {"c": 1, "d": 2}


def test_values_can_be_read_and_the_likeliest_of_many_classes_get_the_keys(page, server, client):
    rng, model = random.Random(0), client.model("many")
    labels = [f"c{n:02}" for n in range(77)] * 10
    model.learn_many([{"x": int(name[1:]) + rng.gauss(0, 4)} for name in labels], labels)
    clauses = ["\u05e9\u05dc\u05d5\u05dd", "\u05db\u05e1\u05e3", "\u05ea\u05d5\u05d3\u05d4"]
    features = {"x": 60, "long name " * 25 + "!": 1, "note": "{}, {} (VISA). {}!".format(*clauses)}
    model.classify(features, id="only")
    likeliest = list(model.classify(features, all_marks=True).marks)[:9]
    visit(page, server, "many", view="review")
    expect(page.locator("#labels .class-name")).to_have_text(likeliest)
    value = page.locator("#reviewed dd").nth(1)
    assert value.bounding_box()["width"] > page.locator("#reviewed").bounding_box()["width"] / 2
    assert all(right > left for right, left in itertools.pairwise(value.evaluate(PLACES, clauses)))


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
    assert sum(learned(model).values()) == 202
