"""A node with the whole cast, and the things that they try to reach."""

from itertools import count

from posthouse.actors.identity.credentials import IssueKeyByEmail
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.identity.settings import Accounts
from posthouse.routes.a2a.calls import AnonymousCallers
from posthouse.routes.identity.sessions import SignIn
from tests.access.cast import ROLES
from tests.support.accounts import ok
from tests.support.credits import ALL_SCOPES
from tests.support.node import PASSWORD, bearer
from tests.support.notices import InHandler
from tests.support.receiver import LOOPBACK
from tests.support.workspaces import add_member

SETTINGS = (LOOPBACK, SignIn(100_000), AnonymousCallers(100_000), Accounts(account_mail_rate=1000))
# Put this in whatever is private to `home`. No reply to an outsider may hold it.
PRIVATE = "for-home-only"


class World:
    def __init__(self, node, receiver):
        self.node, self.receiver, self.operator = node, receiver, node.operator()
        self.headers = {"anonymous": {}}  # By the caller's name in the cast.
        self.people, self.agents = {}, {}
        self.values = {"handle": "helper", "receiver": f"{receiver.url}/{PRIVATE}", "node": node.url}
        self._numbers = count()

    def unique(self):
        return f"unique-{next(self._numbers)}"

    async def do(self, caller, route, body=None, **options):
        """Makes a call that must succeed, like `do("member key", "POST /api/send", {...})`, and returns its JSON."""
        headers = self.headers[caller] | {"Idempotency-Key": self.unique()}
        response = await self.node.http.request(*route.split(), json=body, headers=headers, **options)
        assert response.is_success, (caller, route, response.text)
        return response.json() if response.content else None

    async def send(self, caller, to, **fields):
        """Returns the task's id."""
        sent = await self.do(caller, "POST /api/send", {"to": to, "text": PRIVATE, **fields})
        return sent["result"]["task"]["id"]

    async def commit(self, function):
        """Runs `function(change)` in a handler, for what no route makes."""
        await self.node.system.ask(DIRECTORY, InHandler(function))

    async def populate(self):
        await self._add_people()
        for owner, handle, access in (
            ("member", "helper", "public"),
            ("member", "sibling", "connections"),
            ("away-owner", "away-agent", "connections"),
        ):
            self.agents[handle] = await self.node.add_agent(self.people[owner], handle, access=access)
            self.headers[f"{handle} token"] = bearer(self.agents[handle].token)
        self.values["agent_id"] = self.agents["helper"].id
        await self._add_merchants()
        for name in ("member key capped to viewer", "owner key capped to member"):
            await self.renew(name)
        await self._add_strays()

    async def renew(self, name):
        """Gives one of the people's credentials a fresh token."""
        who, credential, *cap = name.split()
        person = self.people[who]
        if credential == "session":
            response = await self.node.http.post("/api/login", json={"email": person.email, "password": PASSWORD})
            self.headers[name] = {"Cookie": response.raise_for_status().headers["Set-Cookie"].partition(";")[0]}
            self.node.http.cookies.clear()
        elif cap:
            await self.renew(f"{who} session")
            self.headers[name] = bearer((await self.do(f"{who} session", "POST /api/keys", {"role": cap[-1]}))["key"])
        else:
            self.headers[name] = bearer((await self.node.system.ask(DIRECTORY, IssueKeyByEmail(person.email))).token)

    async def _add_people(self):
        node, people = self.node, self.people
        people["operator"] = await node.add_person("first")
        for workspace, prefix in (("home", ""), ("away", "away-")):
            owner = people[f"{prefix}owner"] = await node.add_person(workspace)
            for role in ROLES[:-1]:
                people[prefix + role] = await add_member(node, owner, f"{workspace}-{role}", role)
        people["colleague"] = await add_member(node, people["owner"], "colleague")
        for who, person in people.items():
            self.headers[f"{who} key"] = bearer(person.token)
            await self.renew(f"{who} session")
        assert (await self.do("operator session", "GET /api/me"))["operator"]

    async def _add_merchants(self):
        for owner, domain, keys in (
            ("away-owner key", "away.example", {"away merchant key": ALL_SCOPES}),
            ("member key", "shop.example", {"merchant key": ALL_SCOPES, "catalog-only merchant key": ["catalog"]}),
        ):
            merchant_id = (await self.do(owner, "POST /v1/merchants", {"name": "Shop", "domain": domain}))["id"]
            ok(await self.operator.post(f"/merchants/{merchant_id}/verify"))
            for name, scopes in keys.items():
                issued = await self.do(owner, f"POST /v1/merchants/{merchant_id}/api-keys", {"scopes": scopes})
                self.headers[name] = bearer(issued["key"])
        offer = await self.do(owner, f"POST /v1/merchants/{merchant_id}/offers", {"name": "Unit", "priceUc": "1"})
        self.values |= {"merchant_id": merchant_id, "offer_id": offer["id"]}

    async def _add_strays(self):
        for name, path, field in (("key", "/api/keys", "key"), ("token", "/api/addresses/helper/tokens", "token")):
            made = await self.do("owner session", f"POST {path}", {})
            self.headers[f"revoked {name}"] = bearer(made[field])
            await self.do(f"revoked {name}", "GET /v1/me")  # Now the node remembers it.
            await self.do("owner session", f"DELETE {path}/{made['id']}")
        for name in ("away-owner session", "away-owner key"):
            self.headers[f"{name} naming home"] = self.headers[name] | {"Lagrange-Workspace": "home"}
