"""The promise, quality by class, confusions and suspects."""

from playwright.sync_api import expect

from tests.monitoring.browser.support import classify, visit
from tests.monitoring.support import MARKUP, halves


def test_a_class_that_is_never_found_is_shown_with_what_it_is_taken_for(page, server, client):
    model = client.model("dead")
    labels = [MARKUP if n % 25 == 0 else "fine" for n in range(2000)]
    model.learn_many(halves(2000)[0], labels, ids=[f"<b>{n}" for n in range(2000)])
    visit(page, server, "dead")
    expect(page.locator("#state")).to_have_text("degraded")
    expect(page.locator("#summary")).to_contain_text(f"Class “{MARKUP}” was found in 0 of")
    expect(page.locator("#class-quality tbody th")).to_have_text([f"{MARKUP} degraded", "fine"])
    worst = page.locator("#confusions tbody tr").first
    expect(worst).to_contain_text(f"{MARKUP}fine")
    expect(worst).to_contain_text("<b>1975, <b>1950, <b>1925")
    expect(page.locator("#automation tbody th")).to_have_text(
        ["0.01", "0.02", "0.05", "0.1", "0.2"]
    )
    expect(page.locator(".tile", has_text="Precision of yes")).to_contain_text("95% promised")
    expect(page.locator(".tile", has_text="Missed")).to_contain_text("at most 5% promised")


def test_a_mark_without_grounds_says_so_beside_its_rules_own_verdict(page, server, drifted):
    visit(page, server, "drifted")
    classify(page, {})
    expect(page.locator("#answer tbody tr").first).to_contain_text("a deciding value is missing")
    classify(page, {"amount": "50"})
    expect(page.locator("#answer .rule-verdict").first).to_have_text(
        "The rule alone: yes, p < 0.0001"
    )


def test_suspects_are_confirmed_or_corrected(page, server, client):
    model = client.model("suspected")
    labels = [["a", MARKUP, "c"][n % 3] for n in range(300)]
    labels[30] = labels[60] = labels[90] = "c"
    model.learn_many([{"x": n % 3 + n / 1000} for n in range(300)], labels, ids=range(300))
    visit(page, server, "suspected", view="suspects")
    page.get_by_role("button", name="Find suspects").click()
    items = page.locator("#suspect-list > li")
    expect(items).to_have_count(3)
    kept, mended, other = (items.filter(has_text=f"x0.0{n}") for n in (3, 6, 9))
    expect(kept.locator(".headline")).to_have_text("Labelled c, but probably a")
    kept.get_by_role("button", name="Confirm the label").click()
    mended.get_by_role("button", name="Correct to a").click()
    other.get_by_role("combobox").select_option(MARKUP)
    other.get_by_role("button", name=f"Correct to {MARKUP}").click()
    expect(items.get_by_role("status")).to_have_count(3)
    rows = {one.name: one.window_rows for one in model.stats().classes}
    assert rows == {"a": 98, MARKUP: 101, "c": 101}

    page.reload()
    page.get_by_role("button", name="Find suspects").click()
    expect(items.locator(".headline")).to_have_text([f"Labelled {MARKUP}, but probably a"])
    expect(page.locator("#suspects-note")).to_contain_text("1 label confirmed in this browser")
