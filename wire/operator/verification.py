"""What `posthouse verify` hears from the node."""

from posthouse.wire.codec import Shape


class CheckResult(Shape):
    name: str
    problems: list[str]
