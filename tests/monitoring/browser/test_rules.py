"""Rules and trees on the page, and the links that lead to them."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from hedgerow_service.monitoring import panels
from tests.monitoring.browser.support import PLACES, visit
from tests.monitoring.support import halves

SHOWN = 10


@pytest.fixture(scope="module")
def stripes(client):
    """Many rules, and deep trees."""
    model = client.model("stripes")
    model.create({"preset": "exact"})
    model.learn_many([{"x": x} for x in range(120)], ["ab"[x // 4 % 2] for x in range(120)])
    return model


def test_rules_can_be_searched(page, server, drifted):
    visit(page, server, "drifted")
    concepts = {concept.name: concept for concept in drifted.concepts()}
    rules = page.locator("#rules li")
    expect(rules).to_have_count(sum(len(concept.complexes) for concept in concepts.values()))
    expect(page.locator("#tree .verdict", has_text="small").first).to_be_visible()
    page.get_by_label("Search rules").fill("SMALL amount")
    expect(rules).to_have_count(len(concepts["small"].complexes))
    expect(rules.first).to_contain_text(f"{concepts['small'].complexes[0].support:,} objects")
    page.get_by_label("Search rules").fill("no such thing")
    expect(rules).to_have_text(["No rule matches that search."])


def test_rules_are_filtered_and_paged_and_a_link_keeps_the_view(page, server, stripes, monkeypatch):
    monkeypatch.setattr(panels, "RULES_SHOWN", SHOWN)
    [concept] = stripes.concepts("b")
    assert SHOWN < len(concept.complexes) <= 2 * SHOWN
    visit(page, server, "stripes")
    page.get_by_label("Class of the rules").select_option("b")
    page.get_by_label("Long term").check()
    page.get_by_label("Tree to draw").select_option("a")
    expect(page.locator("#tree .node").first).to_contain_text("60 of 120")
    page.locator("#tree button").first.click()
    expect(page.locator("#trail")).to_contain_text("root")
    rules = page.locator("#rules li p")
    texts = [f"if {one.rule}" for one in concept.complexes]
    expect(rules).to_have_text(texts[:SHOWN])
    page.get_by_role("button", name="Next").click()
    expect(rules).to_have_text(texts[SHOWN:])
    expect(page.locator("#rule-pages")).to_be_focused()

    trail = page.locator("#trail").text_content()
    page.reload()
    expect(rules).to_have_text(texts[SHOWN:])
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    expect(page.locator("#trail")).to_have_text(trail)
    expect(page.get_by_label("Class of the rules")).to_have_value("b")
    expect(page.get_by_label("Tree to draw")).to_have_value("a")
    expect(page.get_by_label("Long term")).to_be_checked()
    page.get_by_label("Search rules").fill("x")
    expect(rules).to_have_text(texts[:SHOWN])


def test_long_lists_of_categories_open_and_a_class_without_rules_is_named(page, server, client):
    model, towns = client.model("towns"), [f"town{n:02}" for n in range(40)] * 30
    labels = ["north" if town < "town20" else "south" for town in towns]
    model.learn_many([{"town": town} for town in [*towns, "town00"]], [*labels, "rare"])
    [condition] = model.concepts("north")[0].complexes[0].region
    listed = condition.one_of or condition.none_of
    assert listed[-1] not in condition.text

    visit(page, server, "towns", search=f"north {listed[-1]}")
    expect(page.get_by_label("Search rules")).to_have_value(f"north {listed[-1]}")
    expect(page.locator("#rule-notes")).to_contain_text("No rule yet for rare")
    page.get_by_text(f"all {len(listed)} of town").click()
    model.learn({"town": "town00"}, "north")
    support = model.concepts("north")[0].complexes[0].support
    expect(page.locator("#rules li").first).to_contain_text(f"{support} objects")
    expect(page.locator("#rules details[open] code")).to_have_text(", ".join(listed))


def test_names_neither_reorder_a_condition_nor_read_as_counts(page, server, client):
    objects, labels = halves(300, names="37")
    name, override = "\u05e1\u05db\u05d5\u05dd", "\u202eevil"
    model = client.model("names")
    model.learn_many([{name: one["x"], override: 1} for one in objects], labels)
    [condition] = model.concepts("3")[0].complexes[0].region
    visit(page, server, "names", tree="3", **{"class": "3"})
    for panel in "rules", "tree", "changes":
        code = page.locator(f"#{panel} code", has_text=condition.text[:6]).first
        places = code.evaluate(PLACES, [name, "<=", "0."])
        assert all(left < right for left, right in itertools.pairwise(places)), panel
    expect(page.locator("#rules .class-name").first).to_have_text("class 3")
    expect(page.locator("#tree .holds .verdict").first).to_have_text("class 3")
    expect(page.locator("#changes .conclusion").first).to_contain_text("class ")
    expect(page.locator("#fields")).to_contain_text("\\u202eevil")

    page.get_by_label("Class of the rules").select_option("")
    for search, found in (
        ("class 3", "class 3"),
        (f"{name} > 0", "class 7"),
        (condition.text, "class 3"),
    ):
        page.get_by_label("Search rules").fill(search)
        expect(page.locator("#rules .class-name")).to_have_text([found])


def test_a_large_tree_opens_at_its_root_and_by_keyboard(page, server, drifted, stripes):
    visit(page, server, "drifted")
    page.get_by_role("link", name="stripes").press("Enter")
    expect(page.locator("#name")).to_have_text("stripes")
    page.get_by_label("Tree to draw").select_option("a")
    expect(page.locator("#tree .node").first).to_contain_text("60 of 120")
    root = page.locator("#tree .node code").first
    assert root.bounding_box()["y"] - page.locator("#tree").bounding_box()["y"] < 20
    page.locator("#tree").focus()
    page.keyboard.press("Tab")
    expect(page.locator("#tree button:focus")).to_have_text(re.compile(r"\d+ leaves"))
    page.keyboard.press("Enter")
    expect(root).to_contain_text("x ")
    page.get_by_role("button", name="root").press("Enter")
    expect(root).to_have_text("all objects")
