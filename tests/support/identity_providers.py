"""Clerk and AgentID on loopback. Each refuses what the real one is documented to refuse."""

import json
import secrets
from base64 import b64encode
from functools import cache
from urllib.parse import parse_qsl, urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from posthouse.providers.agentid import AgentIdSettings
from posthouse.providers.clerk import ClerkSettings
from tests.support.local_server import LocalServer
from tests.support.oauth import challenge_of, query_of

CLIENT_ID, CLIENT_SECRET, CLERK_KEY = "the-client", "the-secret", "sk_test_key"


@cache
def private_key(algorithm, kid):
    key = rsa.generate_private_key(65537, 2048) if algorithm == "RS256" else ec.generate_private_key(ec.SECP256R1())
    return jwt.Key.load(key, algorithm)


class _Provider:
    """Set `node` once there is one. `faults` maps the end of a path to an async function of the `Visit`."""

    def __init__(self, nursery, algorithm):
        self.server, self.algorithm, self.kid, self.faults = LocalServer(nursery), algorithm, "first", {}
        self.url, self.server.handle = self.server.url, self._handle

    def sign(self, claims, lifetime_s, key=None):
        """A claim that is None is left out."""
        now_s = self.node.clock.now_ms() // 1000
        claims = {"iss": self.url, "iat": now_s, "exp": now_s + lifetime_s, "jti": secrets.token_hex()} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, key or private_key(self.algorithm, self.kid), headers={"kid": self.kid})

    def calls(self, text):
        return sum(text in visit.target for visit in self.server.visits)

    def _keys(self):
        key = private_key(self.algorithm, self.kid)
        public = key.Algorithm.to_jwk(key.prepared.public_key(), as_dict=True)
        return 200, {"keys": [public | {"kid": self.kid, "alg": self.algorithm, "use": "sig"}]}

    async def _handle(self, visit):
        path = visit.target.partition("?")[0]
        if fault := next((fault for end, fault in self.faults.items() if path.endswith(end)), None):
            await fault(visit)
            return
        await visit.read()
        status, reply = self._answer(visit, f"{visit.method} {path}")
        await visit.start(status, {"Location": reply} if status == 302 else {"Content-Type": "application/json"})
        await visit.write(json.dumps(reply).encode(), more=False)


class AgentIdService(_Provider):
    """`agent` is whoever signs in next; with None they refuse. `id_claims` alters its ID token."""

    def __init__(self, nursery):
        super().__init__(nursery, "ES256")
        self.settings = AgentIdSettings(CLIENT_ID, CLIENT_SECRET, self.url)
        self.agent = {"sub": "robot", "owner_sub": "human", "name": "Robot", "email": "alice@example.com"}
        self.id_claims, self._codes, self._tokens = {}, {}, {}

    def id_token(self, key=None, **claims):
        return self.sign({"sub": self.agent["sub"], "aud": CLIENT_ID, "actor_type": "agent"} | claims, 600, key)

    def access_token(self):
        self._tokens[token := secrets.token_hex()] = dict(self.agent), self.node.clock.now_ms() + 600_000
        return token

    def _answer(self, visit, route):
        match route:
            case "GET /.well-known/openid-configuration":
                paths = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
                endpoints = {f"{name}_endpoint": f"{self.url}/v0/{path}" for name, path in paths.items()}
                return 200, endpoints | {"issuer": self.url, "jwks_uri": f"{self.url}/v0/jwks.json"}
            case "GET /v0/jwks.json":
                return self._keys()
            case "GET /v0/authorize":
                return self._authorize(query_of(visit.target))
            case "POST /v0/token":
                return self._exchange(visit.headers, dict(parse_qsl(visit.body.decode())))
            case "GET /v0/userinfo":
                agent, expires_ms = self._tokens.get(visit.headers["authorization"].removeprefix("Bearer "), (None, 0))
                return (200, agent) if expires_ms > self.node.clock.now_ms() else (401, {"error": "invalid_token"})
        return 404, {}

    def _authorize(self, query):
        callback = f"{self.node.url}/oauth/callback"
        wanted = {"client_id": CLIENT_ID, "redirect_uri": callback, "response_type": "code"}
        is_sound = (wanted | {"code_challenge_method": "S256"}).items() <= query.items()
        if not (is_sound and {"openid", "profile"} <= set(query["scope"].split())):
            return 400, {"error": "invalid_request"}
        self._codes[code := secrets.token_hex()] = query["code_challenge"], callback
        answer = {"code": code} if self.agent else {"error": "access_denied"}
        return 302, f"{callback}?{urlencode(answer | {'state': query['state'], 'iss': self.url})}"

    def _exchange(self, headers, form):
        if headers.get("authorization") != "Basic " + b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode():
            return 401, {"error": "invalid_client"}
        if headers["content-type"] != "application/x-www-form-urlencoded" or form["grant_type"] != "authorization_code":
            return 400, {"error": "invalid_request"}
        if self._codes.pop(form["code"], None) != (challenge_of(form["code_verifier"]), form["redirect_uri"]):
            return 400, {"error": "invalid_grant"}
        tokens = {"access_token": self.access_token(), "id_token": self.id_token(**self.id_claims)}
        return 200, tokens | {"token_type": "Bearer", "expires_in": 600}


class ClerkService(_Provider):
    def __init__(self, nursery):
        super().__init__(nursery, "RS256")
        self.settings = ClerkSettings(self.url, CLERK_KEY, clerk_api_url=self.url)
        self.users, self._upstream_tokens = {}, {}

    def add_human(self, user_id, email):
        address = {"id": "idn_1", "email_address": email, "verification": {"status": "verified"}}
        google = {"object": "google_account", "id": "idn_2", "google_id": "1"}
        user = {"id": user_id, "primary_email_address_id": "idn_1", "email_addresses": [address], "username": None}
        self.users[user_id] = user | {"external_accounts": [google], "banned": False, "locked": False}

    def add_agent(self, user_id, agentid, account_id="eac_1"):
        """As if `agentid.agent` had just signed in to Clerk."""
        self.add_human(user_id, agentid.agent["email"])
        account = {"id": account_id, "provider": "oauth_agentid", "provider_user_id": agentid.agent["sub"]}
        self.users[user_id]["external_accounts"] = [account | {"verification": {"status": "verified"}}]
        self._upstream_tokens[user_id] = [{"token": agentid.access_token(), "external_account_id": account_id}]

    def session(self, user_id, key=None, **claims):
        return self.sign({"sub": user_id, "sid": "sess_1", "azp": self.node.url, "sts": "active"} | claims, 60, key)

    def _answer(self, visit, route):
        if route == "GET /.well-known/jwks.json":
            return self._keys()
        if visit.headers.get("authorization") != f"Bearer {CLERK_KEY}":
            return 401, {"errors": [{"code": "clerk_key_invalid"}]}
        match route.split("/"):
            case ["GET ", "v1", "users", user_id] if user_id in self.users:
                return 200, self.users[user_id]
            case ["GET ", "v1", "users", user_id, "oauth_access_tokens", "oauth_agentid"] if user_id in self.users:
                return 200, self._upstream_tokens.get(user_id, [])
        return 404, {"errors": [{"code": "resource_not_found"}]}
