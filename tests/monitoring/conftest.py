import pytest
from playwright.sync_api import expect, sync_playwright

from hedgerow_service import connect
from tests.monitoring.support import CHANGE, TOTAL, payments, program
from tests.servers import running


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("store"), http="127.0.0.1:0") as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with connect(server.address, timeout=300) as client:
        yield client


@pytest.fixture(scope="module")
def drifted(client):
    """A model that has just met its stream's one change. Tests only read it."""
    model = client.model("drifted")
    model.learn_many(*payments(0, CHANGE))
    model.learn_many(*payments(CHANGE, TOTAL))
    return model


# Playwright keeps an event loop running in this thread, so it must not outlive the module.
@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as it:
        yield it


@pytest.fixture
def page(browser):
    """A tab that fails its test on a dialog, a script error, or a request to another machine."""
    faults = []
    with browser.new_context(viewport={"width": 1300, "height": 2600}, locale="en-US") as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield page
    assert not faults
