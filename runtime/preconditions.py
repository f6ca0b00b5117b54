"""Checks that must still pass when an actor takes up a request's message. See `context.precondition`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, TypeVarTuple

from posthouse.runtime.context import precondition

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


def rechecked(check: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Calls `check` now, and again just before the handler of each message that this trio task goes on to ask with.

    For a route that checks a right and then asks an actor which cannot check it. Not for handlers, which share a task.
    """
    result, earlier = check(*arguments), precondition.get()

    def check_all() -> None:
        if earlier is not None:
            earlier()
        check(*arguments)

    precondition.set(check_all)
    return result


@contextmanager
def unconditionally() -> Iterator[None]:
    """For asks that only record what has already happened, and so must not fail with the caller's credential."""
    token = precondition.set(None)
    try:
        yield
    finally:
        precondition.reset(token)
