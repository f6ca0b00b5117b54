"""The report behind `/v1/integrations`."""

from collections.abc import Iterable

from posthouse.actors.delivery import Emails
from posthouse.providers.sign_in import GitHub, Google
from posthouse.providers.telegram import TelegramSettings
from posthouse.wire.operator.integrations import Integration, IntegrationSource, integration


class SignInIntegrations(IntegrationSource):
    def __init__(self, github: GitHub, google: Google) -> None:
        self._github, self._google = github, google

    def report(self) -> Iterable[Integration]:
        yield integration("github-sign-in", "GitHub sign-in", self._github.require)
        yield integration("google-sign-in", "Google sign-in", self._google.require)


class NoticeIntegrations(IntegrationSource):
    def __init__(self, emails: Emails, telegram: TelegramSettings) -> None:
        self._emails, self._telegram = emails, telegram

    def report(self) -> Iterable[Integration]:
        yield integration("smtp", "Email", self._emails.require)
        yield integration("telegram", "Telegram", self._telegram.require)
