"""An MCP client that runs in a page of another site, under a real browser's rules."""

from posthouse.routes.http.cors import McpOrigins
from tests.support.browser import launched
from tests.support.oauth import AGENT, OWNER, REDIRECT
from tests.support.receiver import start_receiver
from tests.support.stage import staged

FETCH = """([url, body, token]) => fetch(url, {
  method: body ? "POST" : "GET",
  body: body && JSON.stringify(body),
  headers: {
    "Content-Type": "application/json",
    "MCP-Protocol-Version": "2025-11-25",
    ...(token && { Authorization: `Bearer ${token}` }),
  },
}).then((response) => [response.status, response.headers.get("WWW-Authenticate")], () => ["blocked"])"""
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def test_any_page_can_get_a_token_and_only_a_listed_one_can_call_mcp(tmp_path):
    sites = []

    async def start_sites(nursery):
        sites.extend([await start_receiver(nursery), await start_receiver(nursery)])
        return [McpOrigins((f"{sites[0].url}/",))]

    with staged(tmp_path, outside=start_sites) as stage, launched() as browser:
        token, page = stage.add_person("alice").token, browser.new_page()

        def fetch(path, body=None, token=None):
            return page.evaluate(FETCH, [stage.url + path, body, token])

        page.goto(sites[1].url)
        for name in ("oauth-protected-resource/mcp", "oauth-authorization-server", "openid-configuration"):
            assert fetch(f"/.well-known/{name}")[0] == 200
        assert fetch("/oauth/register", {"redirect_uris": [REDIRECT]})[0] == 201
        assert fetch("/oauth/token", {"grant_type": "password"})[0] == 400
        assert fetch("/mcp", PING, token) == fetch("/api/me", None, token) == fetch("/oauth/request") == ["blocked"]

        page.goto(sites[0].url)
        status, challenge = fetch("/mcp", PING)
        assert (status, f'scope="{OWNER} {AGENT}"' in challenge, "resource_metadata=" in challenge) == (401, True, True)
        assert fetch("/mcp", PING, token)[0] == 200
