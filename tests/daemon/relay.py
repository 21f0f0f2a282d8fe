"""Passes connections on to a server, and holds chosen requests back."""

import socket
import threading
from contextlib import suppress
from socketserver import ThreadingTCPServer

from tests.support.programs import LOOPBACK


class Relay(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port, hold):
        """A request with the bytes `hold` in it waits for `release`, or else never arrives."""
        super().__init__((LOOPBACK, 0), None)
        self.endpoint = f"http://{LOOPBACK}:{self.server_address[1]}"
        self.holding = threading.Event()
        self._port, self._hold, self._released = port, hold, threading.Event()
        self._closed = False
        self._known = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self.release()
        self.shutdown()
        self.server_close()

    def release(self):
        self._released.set()

    def fail_over(self):
        """Forget every connection, which its client learns only by using it. Says how many."""
        forgotten, self._known = self._known, set()
        return len(forgotten)

    def finish_request(self, client, _):
        self._known.add(client)
        with suppress(OSError), socket.create_connection((LOOPBACK, self._port)) as server:
            threading.Thread(target=self._copy, args=(server, client, None), daemon=True).start()
            self._copy(client, server, self._hold)

    def _copy(self, source, target, hold):
        with suppress(OSError):
            while data := source.recv(65536):
                if hold and hold in data:
                    self.holding.set()
                    self._released.wait()
                if self._closed or not {source, target} & self._known:
                    break
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
