"""Ways to reach the page, and to use it."""

import contextlib
import http.client
import io
import itertools
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from playwright.sync_api import expect

# Where each of some words is drawn, from the left.
PLACES = """(element, words) => words.map((word) => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (!walker.nextNode().data.includes(word));
  const [range, start] = [new Range(), walker.currentNode.data.indexOf(word)];
  range.setStart(walker.currentNode, start);
  range.setEnd(walker.currentNode, start + word.length);
  return range.getBoundingClientRect().x;
})"""


def visit(page, server, model="", **view):
    page.goto(f"http://{server.http_address}/#{urlencode({'model': model} | view)}")


def classify(page, values):
    for name, value in values.items():
        page.locator("#fields").get_by_label(name, exact=True).fill(value)
    page.get_by_role("button", name="Classify").click()


def press(page, key, on):
    """Press a key in Review, once the object `on` has been shown for long enough."""
    expect(page.locator("#reviewed > h3")).to_contain_text(on)
    expect(page.locator("#review [data-shortcut=S]")).to_be_enabled()
    page.keyboard.press(key)


def install(client, name, model):
    """Serve a model that was taught in process, where a test can choose the time."""
    client.model(name).import_from(io.BytesIO(model.view().to_bytes()))


@contextlib.contextmanager
def proxy(servers, prefix, tls):
    """Serves over TLS under a prefix and nothing else, and takes the servers in turn.

    `tls` holds the contexts for the browser's side and for the servers'.
    """
    turns = itertools.cycle(servers)

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            if not self.path.startswith(f"{prefix}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            upstream = http.client.HTTPSConnection(next(turns).http_address, context=tls[1])
            with contextlib.closing(upstream):
                upstream.request(self.command, self.path.removeprefix(prefix), body, headers)
                reply = upstream.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_POST = relay  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        front.socket = tls[0].wrap_socket(front.socket, True, do_handshake_on_connect=False)
        front.handle_error = lambda *_: None  # The browser drops connections that it does not need.
        threading.Thread(target=front.serve_forever, args=[0.01]).start()
        try:
            yield f"https://127.0.0.1:{front.server_port}{prefix}/"
        finally:
            front.shutdown()
