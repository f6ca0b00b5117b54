"""Sends mail through an SMTP server."""

import base64
import smtplib
import ssl
from contextlib import closing, suppress
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from enum import StrEnum
from functools import cached_property
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
import trio

from posthouse.wire.settings import Secret, Settings, Site, about

TIMEOUT_S = 20.0
# Servers limit the connections of one client.
CONNECTIONS = 4
MAX_SUBJECT_LENGTH = 200
AUTHENTICATED = 235


class Security(StrEnum):
    STARTTLS = "starttls"
    TLS = "tls"
    NONE = "none"


_PORTS = {Security.STARTTLS: 587, Security.TLS: 465, Security.NONE: 25}


class Smtp(Settings, frozen=True):
    smtp_host: Annotated[str, about("The SMTP server. Without one, the node sends no mail.")] = ""
    smtp_port: Annotated[int, about("Its port; by default 587, 465 or 25, by --smtp-security.", ge=0, le=65535)] = 0
    smtp_security: Annotated[Security, about("How the connection to it is encrypted.")] = Security.STARTTLS
    smtp_ca_file: Annotated[str, about("Certificates to trust for it, in place of the system's.")] = ""
    smtp_user: Annotated[str, about("The name to sign in to it with.")] = ""
    smtp_password: Annotated[Secret, about("The password for --smtp-user.")] = Secret("")
    smtp_from: Annotated[
        str, about("The sender of the node's mail, like 'Acme <agents@acme.example>'.", pattern=r"^(.+@.+)?$")
    ] = ""


class Mail(msgspec.Struct):
    """Its id and date are fixed when it is written, so that a retry is the same mail."""

    id: str
    written_ms: int
    to: str
    subject: str
    text: str


class MailFailed(Exception):
    def __init__(self, reason: str, permanent: bool) -> None:
        super().__init__(reason)
        self.permanent = permanent


class Mailer:
    def __init__(self, settings: Smtp, site: Site) -> None:
        self._settings = settings
        self._threads = trio.CapacityLimiter(CONNECTIONS)
        self._own_host = urlsplit(site.public_url).hostname or "localhost"

    async def send(self, mail: Mail) -> None:
        if not self._settings.smtp_host:
            raise MailFailed("this node has no SMTP server (--smtp-host)", permanent=False)
        try:
            await trio.to_thread.run_sync(self._send, mail, limiter=self._threads, abandon_on_cancel=True)
        except smtplib.SMTPRecipientsRefused as error:
            ((code, words),) = error.recipients.values()
            raise MailFailed(_answer(code, words), permanent=code >= 500) from None
        except smtplib.SMTPResponseException as error:
            # A refused password or sender is the operator's to mend, and the mail can wait for that.
            permanent = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
            raise MailFailed(_answer(error.smtp_code, error.smtp_error), permanent) from None
        except (OSError, ValueError) as error:
            raise MailFailed(f"SMTP failed: {error}", permanent=not isinstance(error, OSError)) from None

    def _send(self, mail: Mail) -> None:
        settings, recipient = self._settings, _address(mail.to)
        message = self._compose(mail, recipient)
        server = (settings.smtp_host, settings.smtp_port or _PORTS[settings.smtp_security], self._sender.domain)
        if settings.smtp_security is Security.TLS:
            client: smtplib.SMTP = smtplib.SMTP_SSL(*server, timeout=TIMEOUT_S, context=self._tls)
        else:
            client = smtplib.SMTP(*server, timeout=TIMEOUT_S)
        with closing(client):
            if settings.smtp_security is Security.STARTTLS:
                client.starttls(context=self._tls)
            if settings.smtp_user:
                _sign_in(client, settings.smtp_user, settings.smtp_password)
            client.send_message(message, self._sender.addr_spec, [recipient.addr_spec])
            with suppress(OSError):  # The mail is accepted, so a failure now must not send it again.
                client.quit()

    @cached_property
    def _sender(self) -> Address:
        name, address = parseaddr(self._settings.smtp_from)
        return _address(address or f"posthouse@{self._own_host}", name or "Posthouse")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self._settings.smtp_ca_file or None)

    def _compose(self, mail: Mail, recipient: Address) -> EmailMessage:
        message = EmailMessage()
        message["From"], message["To"] = self._sender, recipient
        # The email package decodes `=?…?=` in what it is given, and that could hide a line break.
        words = "".join(c if c.isprintable() else " " for c in mail.subject[:MAX_SUBJECT_LENGTH]).replace("=?", "= ?")
        message["Subject"] = " ".join(words.split())
        message["Date"] = formatdate(mail.written_ms / 1000, usegmt=True)
        message["Message-ID"] = f"<{mail.id}@{self._sender.domain}>"
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(mail.text, cte="quoted-printable")
        return message


def _sign_in(client: smtplib.SMTP, user: str, password: str) -> None:
    if (user + password).isascii():
        client.login(user, password)
        return
    # smtplib takes only ASCII, though PLAIN is UTF-8 (RFC 4616).
    client.ehlo_or_helo_if_needed()
    code, words = client.docmd("AUTH PLAIN", base64.b64encode(f"\0{user}\0{password}".encode()).decode())
    if code != AUTHENTICATED:
        raise smtplib.SMTPAuthenticationError(code, words)


def _address(email: str, name: str = "") -> Address:
    user, _, domain = email.rpartition("@")
    return Address(name, user, domain.encode("idna").decode())


def _answer(code: int, words: bytes | str) -> str:
    return f"the SMTP server answered {code} {words.decode(errors='replace') if isinstance(words, bytes) else words}"
