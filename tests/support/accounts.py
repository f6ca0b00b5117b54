"""Short ways to call the account routes."""

from tests.support.node import PASSWORD, bearer


def ok(response, status=200):
    """The reply's JSON, if it has the status."""
    assert response.status_code == status, (response.status_code, response.text)
    return response.json() if response.content else None


def refused(response, status):
    """The error's text."""
    return ok(response, status)["error"]


def with_key(node, holder):
    return node.client(headers=bearer(holder.token))


def token_of(url):
    return url.partition("#")[2]


def application(handle, /, **fields):
    return {"email": f"{handle}@example.com", "handle": handle, "password": PASSWORD} | fields


async def logs_in(node, email, password=PASSWORD):
    return (await node.client().post("/api/login", json={"email": email, "password": password})).status_code == 200
