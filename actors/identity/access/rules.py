"""Who may call a route. Every route names one of these."""

from collections.abc import Callable

import msgspec

from posthouse.wire.errors import Forbidden, Unauthenticated
from posthouse.wire.identity.principals import Audience, Principal, Role, Via

_IN_PERSON = (Via.SESSION, Via.CLERK_SESSION, Via.OWNER_TOKEN)


class Rule(msgspec.Struct, frozen=True):
    needs: str
    admits: Callable[[Principal], bool]
    # Checked as a request is identified, so a narrow credential opens only the routes that name its audience.
    audiences: frozenset[Audience] = frozenset({Audience.ANY, Audience.API})

    def also(self, audience: Audience) -> "Rule":
        return Rule(self.needs, self.admits, self.audiences | {audience})

    def allows(self, caller: Principal) -> bool:
        """Also for calls from inside, such as MCP's tools, where no route has checked a task token's audience."""
        return self.admits(caller) and (caller.task_id is None or Audience.TASK in self.audiences)

    def check(self, caller: Principal) -> None:
        if not self.allows(caller):
            refusal = Unauthenticated if caller.via is Via.ANONYMOUS else Forbidden
            raise refusal(f"this needs {self.needs}")


def _role(role: Role) -> Rule:
    return Rule(f"a session or API key with the role {role} or higher", lambda caller: caller.has_role(role))


def _in_session(role: Role) -> Rule:
    return Rule(
        f"a signed-in browser session with the role {role} or higher",
        lambda caller: caller.via is Via.SESSION and caller.has_role(role),
    )


ANYONE = Rule("nothing", lambda caller: True)
VIEWER = _role(Role.VIEWER)
MEMBER = _role(Role.MEMBER)
ADMIN = _role(Role.ADMIN)
OWNER = _role(Role.OWNER)
SESSION = Rule("a signed-in browser session", lambda caller: caller.via is Via.SESSION)
SESSION_VIEWER = _in_session(Role.VIEWER)
SESSION_MEMBER = _in_session(Role.MEMBER)
SESSION_ADMIN = _in_session(Role.ADMIN)
SESSION_OWNER = _in_session(Role.OWNER)
# Also someone who is in no workspace.
PERSON = Rule("a session or an API key", lambda caller: caller.via is Via.API_KEY or caller.via in _IN_PERSON)
# For what only a person may decide. Models hold API keys and address tokens, so those never pass.
IN_PERSON = Rule("the person themselves, signed in", lambda caller: caller.via in _IN_PERSON)
# For handing out access. An owner token could otherwise renew itself for ever.
SIGNED_IN = Rule("a person who is signed in", lambda caller: caller.via in (Via.SESSION, Via.CLERK_SESSION))
A2A_CALLER = ANYONE.also(Audience.PEER).also(Audience.TASK)
MCP_CLIENT = Rule(
    "an OAuth token for this resource, an API key or an address token",
    lambda caller: caller.via in (Via.API_KEY, Via.ADDRESS_TOKEN),
    frozenset({Audience.ANY, Audience.MCP, Audience.TASK}),
)
ADDRESS_TOKEN = Rule("an address token", lambda caller: caller.via is Via.ADDRESS_TOKEN)
OPERATOR_SOCKET = Rule("the operator's socket", lambda caller: caller.via is Via.OPERATOR_SOCKET)


# Models hold API keys, so an operator's key does not pass.
OPERATOR_SESSION = Rule("an operator's browser session", lambda caller: SESSION.admits(caller) and caller.operator)


OPERATOR = Rule("an operator's session or API key", lambda caller: caller.operator)
