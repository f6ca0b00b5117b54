"""An agent that keeps no tunnel, and pulls its tasks."""

from tests.support.node import bearer


class Puller:
    """Calls the owner API under `url`, by default the agent's `/a/` path."""

    def __init__(self, node, agent, url=None, **options):
        base_url = f"{url or f'{node.url}/a/{agent.handle}'}/owner"
        self.http = node.client(base_url=base_url, headers=bearer(agent.token), **options)

    async def get(self, path, **query):
        return (await self.http.get(path, params=query)).raise_for_status().json()

    async def waiting(self, **query):
        return (await self.get("/inbox", **query))["tasks"]

    async def waiting_ids(self, **query):
        return [item["id"] for item in await self.waiting(**query)]

    async def take(self, task, status=200, **body):
        return await self._post(f"/tasks/{task['id']}/working", body, status)

    async def reply(self, task, text="done", status=200, **body):
        return await self._post(f"/tasks/{task['id']}/reply", {"text": text, **body}, status)

    async def set_wake(self, url, status=200, **body):
        response = await self.http.put("/wake", json={"url": url, **body})
        assert response.status_code == status, response.text
        return response.json()

    async def _post(self, path, body, status):
        response = await self.http.post(path, json=body)
        assert response.status_code == status, response.text
        return response.json()
