"""Ways to reach the page, and to use it."""

import contextlib
import http.client
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode


def visit(page, server, model="", **view):
    page.goto(f"http://{server.http_address}/#{urlencode({'model': model} | view)}")


def classify(page, values):
    for name, value in values.items():
        page.locator("#fields").get_by_label(name, exact=True).fill(value)
    page.get_by_role("button", name="Classify").click()


def install(client, name, model):
    """Serve a model that was taught in process, where a test can choose the time."""
    client.model(name).import_from(io.BytesIO(model.view().to_bytes()))


@contextlib.contextmanager
def proxy(server, prefix):
    """Serves the server under a prefix and nothing else, as nginx's `proxy_pass` does."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            if not self.path.startswith(f"{prefix}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            with contextlib.closing(http.client.HTTPConnection(server.http_address)) as upstream:
                upstream.request(self.command, self.path.removeprefix(prefix), body, headers)
                reply = upstream.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_POST = relay  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        threading.Thread(target=front.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{front.server_port}{prefix}/"
        finally:
            front.shutdown()
