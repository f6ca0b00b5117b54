"""Who may see the node as a whole."""

from posthouse.actors.access.rules import Rule

OPERATOR = Rule("an operator's session or API key", lambda caller: caller.operator)
