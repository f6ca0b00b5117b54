"""What `posthouse doctor` finds."""

from enum import StrEnum

from posthouse.wire.codec import Shape


class Grade(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Finding(Shape):
    check: str
    grade: Grade
    advice: str


class Checkup(Shape):
    findings: list[Finding]
    # Empty unless the node is serving.
    public_url: str
    # What this node, and no other, answers at /.well-known/jwks.json.
    key_id: str


def check(name: str, holds: bool, advice: str, otherwise: Grade = Grade.WARN) -> Finding:
    return Finding(name, Grade.OK, "") if holds else Finding(name, otherwise, advice)
