"""The task and inbox routes, as a script would call them."""

from posthouse.wire.a2a.protojson import read
from posthouse.wire.a2a.types import Event
from posthouse.wire.codec import encode
from tests.support.a2a import message
from tests.support.node import bearer, eventually

EXT = "https://threeagents.dev/ext/"
AWAITING, ANSWERED_BY = f"{EXT}awaiting/v1", f"{EXT}answered-by/v1"
APPROVAL, QUESTIONS = f"{EXT}approval", f"{EXT}questions"
STRUCTURED_INPUT = "https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1"


def form(schema, text="Fill this in"):
    """The parts of a message that asks for data."""
    return [{"text": text}, {"data": schema, "metadata": {STRUCTURED_INPUT: {"type": "input_schema", "id": "f1"}}}]


async def ask_sender(turn, text="Which one?", state="INPUT_REQUIRED", ends_turn=True, **fields):
    """Has a puppet stop with a question."""
    status = {"state": f"TASK_STATE_{state}", "message": message(text, role="ROLE_AGENT", **fields)}
    await turn.emit(read(encode({"statusUpdate": {"status": status}}), Event))
    if ends_turn:
        turn.over.set()


class Desk:
    """Acts with the token of a person or an agent."""

    def __init__(self, node, who):
        self.http = node.client(headers=bearer(who.token))

    async def get(self, path, **query):
        return (await self.http.get(path, params=query)).raise_for_status().json()

    async def send(self, to, text="hello", **fields):
        response = await self.http.post("/api/send", json={"to": to, "text": text, **fields})
        assert response.status_code == 200, response.text
        return response.json()["result"]["task"]

    async def task(self, task):
        return await self.get(f"/api/tasks/{task['id']}")

    async def until(self, task, state):
        async def reached():
            detail = await self.task(task)
            return detail["state"] == f"TASK_STATE_{state}" and detail

        return await eventually(reached)

    async def inbox(self):
        return [task["id"] for task in (await self.get("/api/inbox"))["tasks"]]

    async def answer(self, task, **reply):
        return await self.http.post(f"/api/tasks/{task['id']}/answer", json=reply)

    async def cancel(self, task):
        return await self.http.post(f"/api/tasks/{task['id']}/cancel")

    async def set_policy(self, **policy):
        return await self.http.put("/api/settings/wait-policy", json=policy)
