"""Overrides on the page."""

from playwright.sync_api import expect

from tests.monitoring.browser.support import classify, visit
from tests.monitoring.support import MARKUP


def test_an_override_is_counted_and_heads_its_answer(page, server, client):
    model = client.model("overridden")
    model.learn_many([{"x": n % 10} for n in range(300)], ["ab"[n % 10 > 4] for n in range(300)])
    model.update(overrides={MARKUP: "x <= 5 => a"})
    visit(page, server, "overridden")
    expect(page.locator("#overrides tbody tr")).to_have_text(f"{MARKUP}a180150x <= 5")
    classify(page, {"x": "5"})
    expect(page.locator("#answer .headline")).to_contain_text(
        f"Override: a (by the rule named {MARKUP}"
    )
    expect(page.locator("#answer tbody tr").first).not_to_contain_text("The rule alone")
