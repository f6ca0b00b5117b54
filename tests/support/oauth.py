"""The client's side of the code flow and of pairing, and the person's side of both. Shares no code with the product."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlsplit

from tests.support.accounts import ok
from tests.support.node import Agent, bearer, eventually

OWNER, AGENT = "agentsub:owner", "agentsub:agent"
REDIRECT = "http://127.0.0.1/callback"
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def onward(response):
    assert response.status_code in (302, 303), (response.status_code, response.text)
    return response.headers["Location"]


def error_of(response, status=400):
    return ok(response, status)["error"]


def challenge_of(verifier):
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()


async def status_of(node, tokens):
    """What the API says to a token, or to the access token of a token response."""
    token = tokens if isinstance(tokens, str) else tokens["access_token"]
    return (await node.http.get("/v1/me", headers=bearer(token))).status_code


async def consent(browser, authorization_url, agent=None):
    """Agrees in a signed-in `browser`, for the agent of that handle or else for the person. Returns the redirect."""
    page = onward(await browser.get(authorization_url))
    assert (await browser.get(page)).status_code == 200
    form = query_of(page) | {"decision": "approve"}
    if agent:
        return onward(await browser.post("/oauth/select", data=form | {"agent": agent}))
    return onward(await browser.post("/oauth/owner/consent", data=form))


class Client:
    """`await Client(node).register()`. Nothing listens at its redirect URI, since nobody follows the redirect."""

    def __init__(self, node, client_id=None):
        self.node, self.id, self.verifier = node, client_id, secrets.token_urlsafe(32)

    async def register(self, **metadata):
        metadata = {"client_name": "Test client", "redirect_uris": [REDIRECT]} | metadata
        self.registration = ok(await self.node.http.post("/oauth/register", json=metadata), 201)
        self.id = self.registration["client_id"]
        return self

    def url(self, **changes):
        query = {"response_type": "code", "client_id": self.id, "redirect_uri": REDIRECT, "state": "the state"}
        query |= {
            "code_challenge": challenge_of(self.verifier),
            "code_challenge_method": "S256",
            "resource": self.node.url,
        }
        return str(self.node.http.build_request("GET", "/oauth/authorize", params=query | changes).url)

    async def ticket(self, **changes):
        """Names a pending request to the consent routes."""
        return query_of(onward(await self.node.http.get(self.url(**changes))))["request"]

    async def code(self, browser, agent=None, **changes):
        return query_of(await consent(browser, self.url(**changes), agent))["code"]

    async def exchange(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": self.verifier}
        return await self._post(form | {"redirect_uri": REDIRECT} | changes)

    async def refresh(self, tokens, **changes):
        return await self._post({"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]} | changes)

    async def tokens(self, browser, agent=None, **changes):
        """For the API, unless `resource` says otherwise."""
        return ok(await self.exchange(await self.code(browser, agent, **changes)))

    async def _post(self, form):
        return await self.node.http.post("/oauth/token", data={"client_id": self.id} | form)


async def access_token(node, person, agent=None, path=""):
    """For the API, or with `path="/mcp"` for MCP."""
    client = await Client(node).register()
    return (await client.tokens(await node.sign_in(person), agent, resource=node.url + path))["access_token"]


async def ask_to_pair(node, handle, **form):
    return await node.http.post(f"/a/{handle}/oauth/device_authorization", data={"client_name": "Stranger"} | form)


async def poll(node, handle, asked, **form):
    form |= {"grant_type": DEVICE_GRANT, "device_code": asked["device_code"]}
    return await node.http.post(f"/a/{handle}/oauth/token", data=form)


async def in_inbox(browser, user_code):
    """The approval that a request to pair became."""

    async def find():
        tasks = ok(await browser.get("/api/inbox"))["tasks"]
        return next((task for task in tasks if user_code in task["question"]), None)

    return await eventually(find)


async def decide_pairing(browser, user_code, decision="approve"):
    approval = await in_inbox(browser, user_code)
    ok(await browser.post(f"/api/tasks/{approval['id']}/answer", json={"decision": decision}), 202)


async def verdict(node, handle, asked):
    """The first answer to a poll that does not say to wait."""

    async def answered():
        response = await poll(node, handle, asked)
        return response.json().get("error") not in ("authorization_pending", "slow_down") and response

    return await eventually(answered)


async def pair(node, browser, handle, **form):
    """A peer of the address, fit for `node.caller`. Its `handle` is its label."""
    asked = ok(await ask_to_pair(node, handle, **form))
    await decide_pairing(browser, asked["user_code"])
    tokens = ok(await verdict(node, handle, asked))
    return Agent("", tokens["label"], tokens["access_token"])
