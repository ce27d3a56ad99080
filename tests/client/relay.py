"""A loopback relay in front of a test's server, which can lose the server's replies."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, address):
        host, port = address.split(":")
        self._server = host, int(port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._cutting = threading.Lock()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.silent = False  # requests arrive, and replies do not

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()

    def cut(self):
        """Break every connection. New ones work."""
        with self._cutting:
            while self._sockets:
                with contextlib.suppress(OSError), self._sockets.pop() as one:
                    one.shutdown(socket.SHUT_RDWR)
            self.silent = False

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._server)
                with self._cutting:
                    self._sockets += [client, server]
                for way in (client, server, False), (server, client, True):
                    threading.Thread(target=self._copy, args=way, daemon=True).start()

    def _copy(self, source, sink, are_replies):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not (are_replies and self.silent):
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
