"""GitHub and Google on loopback. Each checks the client, the redirect URI, the scope and PKCE, as the real one does."""

import base64
import hashlib
import secrets
import socket
from urllib.parse import urlencode

from hypercorn.config import Config
from hypercorn.trio import serve
from quart import redirect, request
from quart_trio import QuartTrio

from posthouse.providers.sign_in import SignInProviders

CLIENT_ID, CLIENT_SECRET = "the-client", "the-secret"


class Provider:
    """`user` is whoever is signed in at the provider, in its own spelling. With None, they refuse."""

    def __init__(self, scope):
        self.scope, self.user, self.callback, self._codes, self._tokens = scope, None, None, {}, {}

    async def authorize(self):
        query = request.args
        if query.get("client_id") != CLIENT_ID or query.get("redirect_uri") != self.callback:
            return "unknown client or redirect URI", 400
        if self.scope not in query.get("scope", "").split() or query.get("code_challenge_method") != "S256":
            return "wrong scope or challenge method", 400
        if self.user is None:
            return redirect(f"{self.callback}?{urlencode({'error': 'access_denied', 'state': query['state']})}")
        self._codes[code := secrets.token_hex()] = self.user, query["code_challenge"]
        return redirect(f"{self.callback}?{urlencode({'code': code, 'state': query['state']})}")

    def grant(self, form):
        """Returns the token, or else which of the client, the redirect URI and the code is wrong."""
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return None, "client"
        if form.get("redirect_uri") != self.callback:
            return None, "redirect"
        user, challenge = self._codes.pop(form.get("code"), (None, None))
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        if challenge != base64.urlsafe_b64encode(digest).rstrip(b"=").decode():
            return None, "code"
        self._tokens[token := secrets.token_hex()] = user
        return token, None

    def bearer(self):
        return self._tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "))


def _serve_github(app, github):
    errors = {
        "client": "incorrect_client_credentials",
        "redirect": "redirect_uri_mismatch",
        "code": "bad_verification_code",
    }
    app.add_url_rule("/login/oauth/authorize", "github_authorize", github.authorize)

    @app.post("/login/oauth/access_token")
    async def github_token():
        token, fault = github.grant(await request.form)
        reply = {"error": errors[fault]} if fault else {"access_token": token, "token_type": "bearer"}
        return reply if request.headers.get("Accept") == "application/json" else urlencode(reply)

    @app.get("/api/v3/user")
    @app.get("/api/v3/user/<part>")
    async def github_user(part=None):
        if "User-Agent" not in request.headers:
            return "Request forbidden by administrative rules.", 403
        if not (user := github.bearer()):
            return {"message": "Bad credentials"}, 401
        return user["emails"] if part == "emails" else {"id": user["id"], "login": user["login"], "name": None}


def _serve_google(app, google, url):
    errors = {"client": ("invalid_client", 401), "redirect": ("redirect_uri_mismatch", 400)}

    @app.get("/.well-known/openid-configuration")
    async def configuration():
        paths = {"authorization": "/o/oauth2/v2/auth", "token": "/token", "userinfo": "/v1/userinfo"}
        return {"issuer": url} | {f"{name}_endpoint": url + path for name, path in paths.items()}

    @app.get("/o/oauth2/v2/auth")
    async def google_authorize():
        return await google.authorize() if request.args.get("response_type") == "code" else ("invalid_request", 400)

    @app.post("/token")
    async def google_token():
        form = await request.form
        if form.get("grant_type") != "authorization_code":
            return {"error": "unsupported_grant_type"}, 400
        token, fault = google.grant(form)
        error, status = errors.get(fault, ("invalid_grant", 400))
        return ({"error": error}, status) if fault else {"access_token": token, "token_type": "Bearer"}

    @app.get("/v1/userinfo")
    async def google_user():
        return google.bearer() or ({"error": "invalid_request"}, 401)


class SignInServices:
    def __init__(self):
        self.github, self.google = Provider("user:email"), Provider("email")

    async def start(self, nursery):
        listener, app, config = socket.create_server(("127.0.0.1", 0)), QuartTrio(__name__), Config()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.settings = SignInProviders(CLIENT_ID, CLIENT_SECRET, url, CLIENT_ID, CLIENT_SECRET, url)
        _serve_github(app, self.github)
        _serve_google(app, self.google, url)
        config.bind, config.errorlog = [f"fd://{listener.detach()}"], None
        await nursery.start(serve, app, config)
        return self

    def register(self, node):
        self.github.callback = f"{node.url}/api/auth/github/callback"
        self.google.callback = f"{node.url}/api/auth/google/callback"
