"""A2A's task states. wire/tasks/lifecycle.py has the moves that the node allows."""

from enum import StrEnum


class State(StrEnum):
    """In the order of their numbers in the protocol."""

    UNSPECIFIED = "TASK_STATE_UNSPECIFIED"
    SUBMITTED = "TASK_STATE_SUBMITTED"
    WORKING = "TASK_STATE_WORKING"
    COMPLETED = "TASK_STATE_COMPLETED"
    FAILED = "TASK_STATE_FAILED"
    CANCELED = "TASK_STATE_CANCELED"
    INPUT_REQUIRED = "TASK_STATE_INPUT_REQUIRED"
    REJECTED = "TASK_STATE_REJECTED"
    AUTH_REQUIRED = "TASK_STATE_AUTH_REQUIRED"

    @property
    def label(self) -> str:
        """As people and A2A 0.3 spell it: `input-required`."""
        return self.name.lower().replace("_", "-")


ACTIVE = frozenset({State.SUBMITTED, State.WORKING})
INTERRUPTED = frozenset({State.INPUT_REQUIRED, State.AUTH_REQUIRED})
TERMINAL = frozenset({State.COMPLETED, State.FAILED, State.CANCELED, State.REJECTED})
FAILURES = frozenset({State.FAILED, State.REJECTED})
