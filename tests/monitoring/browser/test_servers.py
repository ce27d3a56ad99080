"""The page on servers as they are deployed, and as they fail."""

import contextlib
import signal
import ssl
from collections import Counter

import pytest
import trustme
from playwright.sync_api import expect

from hedgerow_service import Tls, connect
from hedgerow_service.server import page_routes
from tests import redis_servers
from tests.monitoring.browser.support import classify, press, proxy, visit
from tests.monitoring.support import halves, payments
from tests.servers import ANY_PORT, ServerProcess, running

READER, WRITER = "r" * 16, "w" * 16


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens").write_text(f"read {READER}\nwrite {WRITER}\n")
    return tmp_path / "tokens"


def sign_in(page, token):
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(f"{token}\n")


def look_and_label(page, address, client, token=None):
    """What a visitor does first, which takes files, the page's routes, a read and a write."""
    model = client.model("m")
    model.learn_many(*halves(200))
    model.classify({"x": 0.9}, id="waiting")
    page.goto(address)
    if token:
        sign_in(page, token)
    expect(page.locator("#size")).to_contain_text("200 objects")
    expect(page.locator("#rebuild-chart canvas")).to_be_visible()
    classify(page, {"x": "0.1"})
    expect(page.locator("#answer .headline")).to_have_text("Answer: a")
    page.get_by_label("Review", exact=True).check()
    page.locator("#labels [value=b]").click()
    expect(page.locator("#size")).to_contain_text("201 objects")
    expect(page.locator("#trouble")).to_be_hidden()
    assert model.review_queue() == []


def test_sign_in_and_review_on_redis_with_two_servers_behind_a_proxy(page, tmp_path, tokens):
    """Both the proxy and the servers speak TLS, and each request goes to the other server."""
    authority, ca, key = trustme.CA(), tmp_path / "ca", tmp_path / "key"
    authority.cert_pem.write_to_path(ca)
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_pem.write_to_path(key)
    issued.cert_chain_pems[0].write_to_path(cert := tmp_path / "cert")
    issued.configure_cert(front := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    contexts = front, ssl.create_default_context(cafile=ca)
    settings = {"http": ANY_PORT, "tls_cert": cert, "tls_key": key, "tokens_file": tokens}
    with (
        redis_servers.single(tmp_path) as redis,
        running(redis.url, **settings) as one,
        running(redis.url, **settings) as other,
        connect(one.address, token=WRITER, tls=Tls(ca_file=ca)) as client,
        proxy([one, other], "/tools/hedgerow", contexts) as address,
    ):
        look_and_label(page, address, client, WRITER)
        model = client.model("m")
        page.get_by_label("Order of the queue").select_option("age")
        model.classify_many([{"x": 0.1}] * 3, ids=["p0", "p1", "p2"])
        press(page, "1", on="p0")
        expect(page.locator("#reviewed > h3")).to_contain_text("p1")
        model.label("p1", "a")
        press(page, "2", on="p1")
        expect(page.locator("#review-error")).to_contain_text("someone else has labelled p1")
        press(page, "b", on="p2")
        press(page, "2", on="p0")
        press(page, "1", on="p2")
        expect(page.locator("#reviewed")).to_contain_text("Nothing waits")
        learned = Counter(halves(200)[1]) + Counter(a=2, b=2)
        assert {each.name: each.learned for each in model.stats().classes} == learned

        page.goto(f"https://{other.http_address}/")
        sign_in(page, READER)
        expect(page.locator("#size")).to_contain_text("204 objects")
        expect(page.locator("#first-command")).to_contain_text(f"--server {other.address} --tls")


def test_with_two_workers(page, tmp_path):
    with (
        ServerProcess(tmp_path, "--http", ANY_PORT, "--workers", 2) as server,
        connect(server.address) as client,
    ):
        look_and_label(page, f"http://{server.http_address}/", client)


def test_a_frozen_server_is_noticed_even_while_paused(page, tmp_path):
    with ServerProcess(tmp_path, "--http", ANY_PORT) as server, connect(server.address) as client:
        client.model("m").learn({"x": 1}, "a")
        visit(page, server)
        expect(page.locator("#size")).to_contain_text("1 object")
        page.get_by_role("button", name="Pause").click()
        server.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#trouble")).to_contain_text("has not answered for 4 seconds")
        server.process.send_signal(signal.SIGCONT)
        expect(page.locator("#trouble")).to_be_hidden()


def test_states_return_after_a_restart_and_the_open_model_is_in_view(page, tmp_path, monkeypatch):
    names = [f"m{n:02}" for n in range(14)]
    with running(tmp_path) as server, connect(server.address) as client:
        for name in names:
            client.model(name).learn({"x": 1}, "a")
    page.set_viewport_size({"width": 1000, "height": 400})
    with running(tmp_path, http=ANY_PORT) as server:
        visit(page, server, names[-1])
        expect(page.locator("#models small")).to_have_text(["warming up"] * len(names))
        current = page.locator("#models [aria-current=true]")
        expect(current).to_be_in_viewport(ratio=0.9)
        monkeypatch.setattr(page_routes, "MODELS_LISTED", 3)
        expect(page.locator("#models span")).to_have_text([names[-1], *names[:3]])


def test_sign_in_change_the_token_and_meet_an_outage(page, tmp_path, tokens):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(running(tmp_path / "store", http=ANY_PORT, tokens_file=tokens))
        model = stack.enter_context(connect(server.address, token=WRITER)).model("first")
        visit(page, server, view="review")
        sign_in(page, "wrong")
        expect(page.locator("#sign-in-error")).to_contain_text("did not accept")
        sign_in(page, READER)
        expect(page.locator("#no-models")).to_contain_text(f"{server.address} --token-file FILE")
        model.learn_many(*payments(0, 50))
        model.classify({"amount": 1}, id="waiting")
        expect(page.locator("#state")).to_have_text("warming up")
        expect(page.locator("#no-models")).to_be_hidden()
        expect(page.locator("#reviewed")).to_contain_text("Labelling needs the write role")
        expect(page.locator("#labels")).to_be_hidden()

        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("#models li")).to_have_count(0)
        expect(page.get_by_label("Token")).to_be_visible()
        assert "first" not in page.url
        sign_in(page, WRITER)
        page.locator("#labels [value=small]").click()
        expect(page.locator("#size")).to_contain_text("51 objects")
    expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    expect(page.locator("#models small")).to_have_text("unknown")
    expect(page.locator("#size")).to_contain_text("51 objects")
