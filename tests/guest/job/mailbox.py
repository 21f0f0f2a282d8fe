"""A mail server on the guest's loopback, which notes the recipients. The guest has Python 3.11."""

import asyncore
import smtpd


class Mailbox(smtpd.SMTPServer):
    def process_message(self, peer, sender, recipients, data, **_):
        with open("/run/mail", "a") as log:
            print(*recipients, file=log)


Mailbox(("127.0.0.1", 2525), None)
asyncore.loop()
