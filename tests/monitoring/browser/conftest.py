"""One tab and one server for all these tests, as both are costly to start."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from hedgerow_service import connect
from tests.monitoring.support import drifted_model, program
from tests.servers import ANY_PORT, running

_VIEWPORT = {"width": 1300, "height": 2600}  # a panel that is off screen is not refreshed
_LOOPBACK = re.compile(r"https?://127\.0\.0\.1:")


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("store"), http=ANY_PORT) as server:
        yield server


@pytest.fixture(scope="package")
def client(server):
    with connect(server.address, timeout=300) as client:
        yield client


@pytest.fixture(scope="package")
def drifted(client):
    return drifted_model(client)


# Playwright keeps an event loop running in this thread, so it must not outlive the package.
@pytest.fixture(scope="package")
def tab():
    """A tab, and its faults: dialogs, script errors, and requests to another machine."""
    path, faults = program("chromium"), []
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]) as browser,
    ):
        page = browser.new_page(locale="en-US", ignore_https_errors=True)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: _LOOPBACK.match(sent.url) or faults.append(sent.url))
        yield page, faults


@pytest.fixture
def page(tab):
    page, faults = tab
    faults.clear()
    page.set_viewport_size(_VIEWPORT)
    page.mouse.move(0, 0)
    yield page
    page.goto("about:blank")
    assert not faults
