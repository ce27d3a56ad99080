"""One browser and one server for all these tests, as both are costly to start."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from hedgerow_service import connect
from tests.monitoring.support import drifted_model, program
from tests.servers import ANY_PORT, running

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
def context():
    path = program("chromium")
    expect.set_options(timeout=30_000)
    options = {"viewport": {"width": 1300, "height": 2600}, "locale": "en-US"}
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path) as browser,
        browser.new_context(**options, ignore_https_errors=True) as context,
    ):
        context.set_default_timeout(30_000)
        yield context


@pytest.fixture
def page(context):
    """A tab that fails its test on a dialog, a script error, or a request to another machine."""
    faults = []
    with context.new_page() as page:
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: _LOOPBACK.match(sent.url) or faults.append(sent.url))
        yield page
    assert not faults
