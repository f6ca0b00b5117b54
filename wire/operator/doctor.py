"""What `posthouse doctor` finds."""

from enum import StrEnum

from posthouse.wire.codec import Shape


class Severity(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Diagnosis(Shape):
    check: str
    grade: Severity
    advice: str


class Checkup(Shape):
    findings: list[Diagnosis]
    # Empty unless the node is serving.
    public_url: str
    # What this node, and no other, answers at /.well-known/jwks.json.
    key_id: str


def check(good: str, bad: str, holds: bool, advice: str, otherwise: Severity = Severity.WARN) -> Diagnosis:
    """`good` and `bad` each say what is so in their case."""
    return Diagnosis(good, Severity.OK, "") if holds else Diagnosis(bad, otherwise, advice)
