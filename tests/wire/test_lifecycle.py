import pytest

from posthouse.wire.tasks.lifecycle import TRANSITIONS, Move, Phase, next_phase


def test_every_phase_can_be_reached_and_can_end_and_the_end_is_final():
    reached, frontier = set(), {Phase.NEW}
    while frontier:
        reached |= frontier
        frontier = {to for phase in frontier for to in TRANSITIONS[phase].values()} - reached
    assert reached == set(Phase)
    assert {phase for phase in Phase if Move.END not in TRANSITIONS[phase]} == {Phase.ENDED}
    assert not TRANSITIONS[Phase.ENDED]


def test_a_forbidden_move_names_the_phase_and_the_move():
    with pytest.raises(ValueError, match="a task that is waiting cannot be leased"):
        next_phase(Phase.WAITING, Move.LEASE)
