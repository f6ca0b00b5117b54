"""Who may look after the node from a browser."""

from posthouse.actors.access.rules import SESSION, Rule

# Models hold API keys, so an operator's key does not pass.
OPERATOR_SESSION = Rule("an operator's browser session", lambda caller: SESSION.admits(caller) and caller.operator)
