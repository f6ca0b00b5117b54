"""Counters of a running system."""

import msgspec


class KindStatistics(msgspec.Struct):
    active: int = 0
    mailbox_depth: int = 0
    handled: int = 0
    refused: int = 0
    shed: int = 0
    restarts: int = 0
    set_aside: int = 0


class Statistics(msgspec.Struct):
    kinds: dict[str, KindStatistics] = {}
    commits: int = 0
    changes_committed: int = 0
    failed_commits: int = 0
    commit_seconds: float = 0.0
