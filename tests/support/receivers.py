"""A mail server and a webhook on loopback, which keep what they are sent."""

import asyncio
import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


class Mailbox:
    """`mails` holds each mail's recipients and message.

    It gives the addresses in `refusals` that answer, and takes `delay` seconds to accept a mail.
    """

    def __init__(self):
        self.mails, self.refusals, self.delay = [], {}, 0
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._server = Controller(self, "127.0.0.1", port, server_hostname="localhost")
        self.start = f"mailto://127.0.0.1:{port}?from=reaper@example.org"
        self.url = self.start + "&to={owner}@example.org"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append((envelope.rcpt_tos, message))
        await asyncio.sleep(self.delay)
        return "250 OK"

    def take(self):
        """The text of each mail since the last call, by its only recipient."""
        mails, self.mails = self.mails, []
        texts = {to: message.get_content().replace("\r\n", "\n") for (to,), message in mails}
        assert len(texts) == len(mails)
        return texts


class Webhook:
    """It answers with `status`, or what `answer` gives, and keeps what it has answered with 200.

    A redirect leads to a login page.
    """

    def __init__(self):
        self.posts, self.status = [], 200
        self.answer = lambda path, document: self.status
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                document = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if (status := hook.answer(self.path, document)) == 200:
                    hook.posts.append(document | {"path": self.path})
                self.reply(status)

            def do_GET(self):
                self.reply(200)

            def reply(self, status):
                self.send_response(status)
                self.send_header("Location", "/login")
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self._server.server_port}/s3cr3t-t0ken"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def take(self):
        """The title and text of each message since the last call."""
        posts, self.posts = self.posts, []
        return [f"{post['title']}\n{post['message']}" for post in posts]
