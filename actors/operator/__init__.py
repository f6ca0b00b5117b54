"""Looking after a node: its health, its checks and its repairs."""

from posthouse.actors.operator.doctor import Doctor
from posthouse.actors.operator.integrations import NoticeIntegrations, SignInIntegrations
from posthouse.actors.operator.repairs import REPAIRS, RetryLetter
from posthouse.actors.operator.verification import FileIsIntact, ForeignKeysHold, NoMessageIsSetAside, Verifier

__all__ = [
    "REPAIRS",
    "Doctor",
    "FileIsIntact",
    "ForeignKeysHold",
    "NoMessageIsSetAside",
    "NoticeIntegrations",
    "RetryLetter",
    "SignInIntegrations",
    "Verifier",
]
