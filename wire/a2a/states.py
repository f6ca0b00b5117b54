"""The states of a task and the moves between them."""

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

# A2A lets an unfinished task go anywhere: back to SUBMITTED is a new turn or a redelivery. The first end is final.
MOVES: dict[State, frozenset[State]] = {
    **dict.fromkeys(ACTIVE | INTERRUPTED, ACTIVE | INTERRUPTED | TERMINAL),
    **dict.fromkeys(TERMINAL, frozenset()),
}


def check_move(state: State, to: State) -> None:
    if to not in MOVES[state]:
        raise ValueError(f"a task that is {state.label} cannot become {to.label}")
