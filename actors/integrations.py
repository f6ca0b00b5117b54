"""The report behind `/v1/integrations`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from posthouse.actors.notifications.notifier import Notifier
from posthouse.providers.sign_in import GitHub, Google
from posthouse.providers.telegram import TelegramSettings
from posthouse.wire.integrations import Integration, integration


class IntegrationSource(ABC):
    """Every subclass is built once."""

    @abstractmethod
    def report(self) -> Iterable[Integration]: ...


class SignInIntegrations(IntegrationSource):
    def __init__(self, github: GitHub, google: Google) -> None:
        self._github, self._google = github, google

    def report(self) -> Iterable[Integration]:
        yield integration("github-sign-in", "GitHub sign-in", self._github.require)
        yield integration("google-sign-in", "Google sign-in", self._google.require)


class NoticeIntegrations(IntegrationSource):
    def __init__(self, notifier: Notifier, telegram: TelegramSettings) -> None:
        self._notifier, self._telegram = notifier, telegram

    def report(self) -> Iterable[Integration]:
        yield integration("smtp", "Email", self._notifier.require_smtp)
        yield integration("telegram", "Telegram", self._telegram.require)
