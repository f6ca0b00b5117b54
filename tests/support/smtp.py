"""A real SMTP server on loopback. aiosmtpd runs on asyncio, so it has a thread of its own."""

import email
import email.policy
import re
import ssl
from dataclasses import dataclass

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from posthouse.providers.mail import Security, Smtp
from tests.support.node import eventually
from tests.support.processes import free_port, wait_until

USER, PASSWORD = "postmaster", "smtp secret"


@dataclass
class Received:
    to: str  # From the envelope.
    message: email.message.EmailMessage
    taken: bool = False

    @property
    def subject(self):
        return str(self.message["Subject"])

    @property
    def text(self):
        return self.message.get_content().replace("\r\n", "\n")

    @property
    def link(self):
        """The first URL that is not in quoted text."""
        return re.search(r"^(?!>).*?(https?://\S+)", self.text, re.MULTILINE)[1]


class SmtpServer:
    """With TLS, it has a certificate authority of its own, whose file goes in `folder`, and insists on a password."""

    def __init__(self, security=Security.NONE, folder=None):
        self.mails, self.refusals = [], []  # Each refusal, like "451 Try later", answers one recipient.
        self.port, self.password = free_port(), PASSWORD
        options, settings = {}, {}
        if security is not Security.NONE:
            authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(tls)
            authority.cert_pem.write_to_path(ca_file := str(folder / "smtp-ca.pem"))
            settings = {"smtp_ca_file": ca_file, "smtp_user": USER, "smtp_password": PASSWORD}
            starts_plain = security is Security.STARTTLS
            options = {"tls_context": tls, "require_starttls": True} if starts_plain else {"ssl_context": tls}
            options |= {"authenticator": self._authenticate, "auth_require_tls": starts_plain}
        self._needs_password = bool(options)
        self.settings = Smtp("127.0.0.1", self.port, security, smtp_from="Node <node@example.com>", **settings)
        self.flags = ("--smtp-host", "127.0.0.1", "--smtp-port", self.port, "--smtp-security", security.value)
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="mail", ready_timeout=60, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *exc_info):
        self._controller.stop()

    async def next(self, to):
        """The oldest mail to `to` that no earlier call returned."""
        return await eventually(lambda: self._take(to))

    def wait(self, to):
        return wait_until(lambda: self._take(to))

    def _take(self, to):
        for mail in self.mails:
            if mail.to == to and not mail.taken:
                mail.taken = True
                return mail
        return None

    def _authenticate(self, server, session, envelope, mechanism, given):
        return AuthResult(
            success=(given.login, given.password) == (USER.encode(), self.password.encode()), handled=False
        )

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self._needs_password and not session.authenticated:
            return "530 Authentication required"
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails += [Received(to, message) for to in envelope.rcpt_tos]
        return "250 OK"


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server
