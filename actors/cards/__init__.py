"""Agent cards."""

from posthouse.actors.cards.cards import Cards

__all__ = ["Cards"]
