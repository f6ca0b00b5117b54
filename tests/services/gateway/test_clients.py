"""The makers' own clients work unchanged, and each call is charged what the provider bills."""

import sys

import anthropic
import openai
import pytest
import trio

from tests.support.credits import ok
from tests.support.models import CLAUDE, DOLLAR, GPT, HELLO, PROVIDER_KEY, Script, Studio
from tests.support.node import bearer, eventually
from tests.support.processes import free_port

pytestmark = pytest.mark.filterwarnings("ignore:.*[Mm]odel .* is deprecated")

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


async def test_openai_chat_responses_and_embeddings_plain_and_streamed(studio):
    provider, tools = studio.provider, [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    provider.script = Script(input=13, read=7, output=9, reasoning=4)
    async with studio.openai() as client:
        chat = client.chat.completions
        assert (await chat.create(model=GPT, messages=HELLO)).choices[0].message.content == "word" * 9
        # Code that did not ask for usage reads `choices[0]` of every chunk.
        chunks = [
            chunk.choices[0].delta.content async for chunk in await chat.create(model=GPT, messages=HELLO, stream=True)
        ]
        assert "".join(filter(None, chunks)) == "word" * 9
        asking = await chat.create(model=GPT, messages=HELLO, stream=True, stream_options={"include_usage": True})
        assert [chunk async for chunk in asking][-1].usage.completion_tokens == 9
        (call,) = (await chat.create(model=GPT, messages=HELLO, tools=tools)).choices[0].message.tool_calls
        assert call.function.arguments == '{"city": "Oslo"}'
        assert (await client.responses.create(model=GPT, input="Say hello")).output_text == "word" * 9
        events = [event async for event in await client.responses.create(model=GPT, input="Say hello", stream=True)]
        assert events[-1].response.usage.output_tokens == 9
        provider.script = Script(input=13)
        assert (await client.embeddings.create(model="text-embedding-3-small", input="hello")).data[0].embedding == [
            0.5
        ]
        assert [model.id async for model in client.models.list()] == [GPT]
    assert await studio.spent_uc() == provider.bill_uc == 6 * 788 + 26
    calls = await studio.calls()
    assert [call["estimated"] for call in calls] == [False] * 7
    assert [calls[1][f"{name}Tokens"] for name in ("input", "cacheRead", "output", "reasoning")] == [20, 7, 9, 4]
    assert not any("max" in name for request in provider.requests for name in request)


async def test_anthropic_messages_with_caches_tools_and_searches(studio):
    provider, ask = studio.provider, {"model": CLAUDE, "messages": HELLO, "max_tokens": 2000}
    provider.script = Script(input=10, read=30, write=20, write_1h=40, searches=2)
    async with studio.anthropic() as client:
        assert (await client.messages.create(**ask)).content[0].text == "word" * 5
        async with client.messages.stream(**ask, tools=[{"name": "weather", "input_schema": SCHEMA}]) as stream:
            assert (await stream.get_final_message()).content[0].input == {"city": "Oslo"}
        await client.beta.messages.create(
            **ask, betas=["some-beta"], extra_query={"beta": "true"}, extra_headers={"anthropic-workspace-id": "w"}
        )
        sent = provider.server.visits[-1]
        assert (sent.target, sent.headers["anthropic-beta"]) == ("/v1/messages?beta=true", "some-beta")
        assert "anthropic-workspace-id" not in sent.headers and studio.writer.token not in str(sent.headers)
        assert (await client.messages.count_tokens(model=CLAUDE, messages=HELLO)).input_tokens == 12
    assert await studio.spent_uc() == provider.bill_uc == 3 * (3000 + 900 + 7500 + 24_000 + 7500 + 2_000_000)


@pytest.mark.parametrize("maker", ["openai", "anthropic"])
async def test_pydantic_ai_runs_a_tool_loop(studio, maker):
    def run():
        import asyncio

        from pydantic_ai import Agent
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.anthropic import AnthropicProvider
        from pydantic_ai.providers.openai import OpenAIProvider

        cities = []

        def weather(city: str) -> str:
            cities.append(city)
            return "Snow"

        async def main():
            async with studio.openai() if maker == "openai" else studio.anthropic() as client:
                if maker == "openai":
                    model = OpenAIChatModel(GPT, provider=OpenAIProvider(openai_client=client))
                else:
                    model = AnthropicModel(CLAUDE, provider=AnthropicProvider(anthropic_client=client))
                agent = Agent(model, tools=[weather])
                async with agent.run_stream("Weather?") as streamed:
                    return await streamed.get_output(), (await agent.run("Weather?")).output, cities

        return asyncio.run(main())

    assert await trio.to_thread.run_sync(run) == ("word" * 5, "word" * 5, ["Oslo", "Oslo"])
    assert (len(await studio.calls()), await studio.spent_uc()) == (4, studio.provider.bill_uc)


async def test_what_goes_wrong_is_an_error_in_the_clients_own_format_and_costs_nothing(studio, caplog):
    ok(await studio.add("stale", url=f"{studio.provider.url}/v1", key="sk-a-key-that-was-revoked"))
    ok(await studio.add("away", url=f"http://127.0.0.1:{free_port()}"))
    for name, options, model, status, words in (
        ("openai", {}, "unheard-of", 400, "--price unheard-of=IN,OUT"),
        ("openai", {"token": "sk-wrong"}, GPT, 401, "unknown"),
        ("nowhere", {}, GPT, 404, "anthropic, away, openai, stale"),
        ("stale", {}, GPT, 502, "operator must replace it"),
        ("away", {}, GPT, 502, "could not connect"),
    ):
        async with studio.openai(name, **options) as client:
            with pytest.raises(openai.APIStatusError) as caught:
                await client.with_options(max_retries=2 * (name != "away")).chat.completions.create(
                    model=model, messages=HELLO
                )
        assert caught.value.status_code == status and words in openai.types.ErrorObject(**caught.value.body).message
        assert "revoked" not in str(caught.value.body) or status == 401
    assert len(studio.provider.server.visits) == 1
    async with studio.anthropic() as client:
        with pytest.raises(anthropic.NotFoundError) as caught:
            await client.messages.batches.list()
    assert "POST messages" in anthropic.types.ErrorResponse.model_validate(caught.value.body).error.message
    assert await studio.spent_uc() == 0


async def test_a_providers_refusal_passes_through_without_the_key_and_is_free(studio, caplog):
    async def refuse(visit):
        headers = {"retry-after": "3", "set-cookie": "a=b", "x-ratelimit-key": PROVIDER_KEY}
        await visit.reply(f'{{"error": {{"message": "slow down, {PROVIDER_KEY}"}}}}'.encode(), 429, headers)

    studio.provider.server.handle = refuse
    response = await studio.chat()
    assert (response.status_code, response.headers["retry-after"]) == (429, "3") and "slow down" in response.text
    assert "set-cookie" not in response.headers and await studio.spent_uc() == 0
    listed = [await studio.operator.get("/services"), await studio.browser.get("/api/node/services")]
    stored = b"".join(path.read_bytes() for path in studio.node.folder.iterdir() if path.is_file())
    seen = str([response.text, dict(response.headers), *map(ok, listed), caplog.text])
    assert PROVIDER_KEY not in seen and PROVIDER_KEY.encode() not in stored and b"Say hello" not in stored


@pytest.mark.parametrize("maker", ["openai", "anthropic"])
async def test_a_client_that_hangs_up_pays_for_the_input_and_what_it_saw(studio, maker):
    studio.provider.script = Script(output=500, stops_after=200)
    async with getattr(studio, maker)() as client:
        create = client.chat.completions.create if maker == "openai" else client.messages.create
        words = 0
        async with await create(
            model=GPT if maker == "openai" else CLAUDE, messages=HELLO, max_tokens=900, stream=True
        ) as stream:
            async for event in stream:
                if (words := words + ("'word'" in repr(event))) == 200:
                    break
    await eventually(lambda: studio.provider.hang_ups)
    (call,) = await studio.calls()
    assert (call["estimated"], call["outputTokens"]) == (True, 200) and 10 < call["inputTokens"] < 40
    assert await studio.spent_uc() == int(call["costUc"]) > 200 * 60


async def test_a_client_that_gives_up_on_a_whole_reply_still_pays_what_the_provider_bills(studio):
    studio.provider.script = Script(output=90, gate=trio.Event())
    async with trio.open_nursery() as nursery:
        nursery.start_soon(studio.chat)
        await eventually(lambda: studio.provider.open)
        nursery.cancel_scope.cancel()
    await trio.sleep(0.2)
    studio.provider.script.gate.set()
    (call,) = await studio.calls()
    assert (call["estimated"], await studio.spent_uc()) == (False, studio.provider.bill_uc)


async def test_a_whole_reply_that_never_comes_does_not_hold_up_a_restart(studio, nursery):
    studio.provider.script = Script(gate=trio.Event())
    nursery.start_soon(studio.chat)
    await eventually(lambda: studio.provider.open)
    with trio.fail_after(15):
        await studio.node.restart()
    assert [call["estimated"] for call in await studio.calls()] == [True]


async def test_a_request_of_too_many_values_is_refused_unread(studio):
    response = await studio.chat(messages=[[]] * 600_000)
    assert (response.status_code, "1,000,000 JSON values" in response.text) == (413, True)


async def test_a_script_uses_the_makers_client_with_no_change_and_no_key(studio, processes):
    script = processes.folder / "writer.py"
    script.write_text(
        "import anthropic\n"
        f"reply = anthropic.Anthropic().messages.create(model={CLAUDE!r}, max_tokens=50, messages={HELLO})\n"
        "print(reply.content[0].text)"
    )
    flags = (
        "--server",
        studio.node.url,
        "--token",
        studio.writer.token,
        "--exec",
        f"{sys.executable} -W ignore {script}",
    )
    env = {"ANTHROPIC_AUTH_TOKEN": "the user's own", "NO_PROXY": "127.0.0.1"}
    processes.start(processes.posthouse, "tunnel", *flags, "--use", " Anthropic", env=env)
    sending = ("send", "@writer", "go", "--budget", "$2", "--wait", "--server", studio.node.url, "--token")
    assert (await trio.to_thread.run_sync(processes.run, *sending, studio.alice.token)).stdout == "word" * 5 + "\n"
    (run,) = (await studio.desk.get("/api/runs"))["runs"]
    budget = await studio.budget(run)
    assert (budget["budgetUc"], budget["usedUc"]) == (str(2 * DOLLAR), str(studio.provider.bill_uc))
    refused = await trio.to_thread.run_sync(lambda: processes.run("tunnel", *flags, "--use", "nothing", expect=1))
    assert "this node has anthropic, openai" in refused.stderr


@pytest.mark.parametrize("stream", [False, True])
async def test_a_reply_with_no_usage_is_estimated_and_never_free(studio, stream):
    studio.provider.script = Script(output=80, reports_usage=False)
    assert (await studio.chat(stream=stream)).status_code == 200
    (call,) = await studio.calls()
    assert (call["estimated"], call["outputTokens"]) == (True, 80)


async def test_a_stream_that_breaks_off_breaks_off_for_the_caller(studio):
    studio.provider.script = Script(output=50, stops_after=10, breaks=True)
    with pytest.raises(Exception, match=r"incomplete|closed"):
        await studio.chat(stream=True)
    (call,) = await studio.calls()
    assert (call["estimated"], call["outputTokens"]) == (True, 10)


async def test_an_http_service_passes_only_its_priced_paths_and_charges_only_a_success(studio):
    async def search(visit):
        await visit.reply(b"found", 404 if "missing" in visit.target else 200, {"content-type": "text/html"})

    server = studio.provider.server
    server.handle = search
    prices = ["get /search=0.005", "POST /pages/*=$0.01"]
    ok(await studio.add("web", format="http", url=f"{server.url}/api/", keyHeader="X-Token", prices=prices))
    statuses = []
    for line in ("GET search?q=a%20b", "POST pages/1", "POST pages/missing", "POST search", "POST pages/%2e%2e/admin"):
        method, path = line.split()
        response = await studio.node.http.request(method, f"/s/web/{path}", headers=bearer(studio.writer.token))
        statuses.append(response.status_code)
        assert response.status_code != 200 or response.headers["content-security-policy"] == "sandbox"
    assert statuses == [200, 200, 404, 404, 404]
    assert [visit.target for visit in server.visits] == ["/api/search?q=a%20b", "/api/pages/1", "/api/pages/missing"]
    assert (server.visits[0].headers["x-token"], await studio.spent_uc()) == (PROVIDER_KEY, 1_500_000)


async def test_a_private_provider_needs_the_operators_leave(start_node):
    studio = await Studio.open(await start_node())
    response = await studio.chat()
    assert response.status_code == 502 and "--allow-private" in response.text
    assert (studio.provider.server.visits, await studio.spent_uc()) == ([], 0)
