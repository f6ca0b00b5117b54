import re
from functools import partial

import pytest
from oauthlib.oauth2 import DeviceClient, OAuth2Error

from posthouse.actors.identity.oauth.pairing import PairingLimits
from posthouse.providers.agents.echo import Echo
from posthouse.routes.a2a.calls import AnonymousCallers
from tests.support.a2a import RpcError, output_of
from tests.support.accounts import ok, with_key
from tests.support.inbox import ask_sender
from tests.support.node import Agent, bearer, eventually
from tests.support.oauth import ask_to_pair, decide_pairing, error_of, in_inbox, onward, pair, poll, query_of, verdict
from tests.support.puppet import Puppet
from tests.support.shell import Shell, exit_code, shows

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


async def refusal(call):
    with pytest.raises(RpcError) as caught:
        await call
    return caught.value


async def test_a_standard_client_finds_the_flow_and_pairs(node, browser, helper):
    await node.connect(helper, Echo())
    challenge = (await node.http.post("/a/helper/rpc", json={})).headers["WWW-Authenticate"]
    (issuer,) = ok(await node.http.get(re.search('resource_metadata="(.*)"', challenge)[1]))["authorization_servers"]
    server = ok(await node.http.get("/.well-known/oauth-authorization-server" + issuer.removeprefix(node.url)))
    card = ok(await node.http.get("/a/helper/.well-known/agent-card.json"))
    flow = card["securitySchemes"]["pairing"]["oauth2SecurityScheme"]["flows"]["deviceCode"]
    endpoints = server["device_authorization_endpoint"], server["token_endpoint"]
    assert (server["issuer"], flow["deviceAuthorizationUrl"], flow["tokenUrl"]) == (issuer, *endpoints)

    library = DeviceClient("Dana's Laptop")
    asked = ok(await node.http.post(endpoints[0], data={"client_id": library.client_id}))
    assert re.fullmatch("[B-Z]{4}-[2-9]{4}", asked["user_code"])

    async def collect():
        body = library.prepare_request_body(asked["device_code"], include_client_id=True)
        try:
            return library.parse_request_body_response(
                (await node.http.post(endpoints[1], content=body, headers=FORM)).text
            )
        except OAuth2Error as error:
            errors.append(error.error)

    errors = []
    for wait_s in (0, 0, 5, 15):
        node.clock.skip(wait_s)
        await collect()
    assert errors == ["authorization_pending", "slow_down", "slow_down", "authorization_pending"]
    assert error_of(await poll(node, "helper", asked, client_id="another")) == "invalid_grant"

    (listed,) = ok(await browser.get("/api/addresses/helper/pairings"))["pairings"]
    assert listed["taskId"] == (await in_inbox(browser, asked["user_code"]))["id"]
    await node.restart()
    await decide_pairing(browser, asked["user_code"])
    token = (await eventually(collect))["access_token"]
    assert re.fullmatch(r"a2aow_[\w-]{43}", token)
    assert (await collect(), errors[-1]) == (None, "invalid_grant")
    assert output_of(await node.caller(Agent("", "", token), helper).send("hi")) == "hi"
    assert not any(token.encode() in file.read_bytes() for file in node.folder.glob("*") if file.is_file())


async def test_only_the_owner_in_person_decides(node, owner, browser, helper):
    asked = ok(await ask_to_pair(node, "helper"))
    approval = await in_inbox(browser, asked["user_code"])
    for holder in (owner, helper):
        model = with_key(node, holder)
        assert (await model.post(f"/api/tasks/{approval['id']}/answer", json={"decision": "approve"})).is_client_error
        ok(await model.get(asked["verification_uri_complete"]), 403)
    stranger = await node.sign_in(await node.add_person("bob"))
    assert (await stranger.get(asked["verification_uri_complete"])).status_code == 404
    back = query_of(onward(await node.http.get(asked["verification_uri_complete"])))["next"]
    assert node.url + back == asked["verification_uri_complete"]
    form = {"user_code": asked["user_code"], "decision": "approve"}
    ok(await browser.post("/device", data=form, headers={"Origin": "https://app.example"}), 403)
    assert error_of(await poll(node, "helper", asked)) == "authorization_pending"

    typed = f" {asked['user_code'].lower().replace('-', ' ')}\n"
    assert "Rejected" in (await browser.post("/device", data={"user_code": typed, "decision": "reject"})).text
    assert error_of(await verdict(node, "helper", asked)) == "access_denied"
    assert ok(await browser.get("/api/inbox"))["tasks"] == []
    ok(await browser.post("/device", data=form), 404)


async def test_a_request_expires(node, browser):
    asked = ok(await ask_to_pair(node, "helper"))
    await in_inbox(browser, asked["user_code"])
    node.clock.skip(3601)
    assert error_of(await poll(node, "helper", asked)) == "expired_token"
    await node.restart()

    async def is_gone():
        return not ok(await browser.get("/api/addresses/helper/pairings"))["pairings"]

    await eventually(is_gone)
    assert error_of(await poll(node, "helper", asked)) == "expired_token"
    assert ok(await browser.get("/api/inbox"))["tasks"] == []


async def test_peers_see_only_their_own_tasks_and_contexts(node, owner, browser, helper):
    await node.connect(helper, puppet := Puppet())
    peers = [await pair(node, browser, "helper") for _ in range(2)]
    assert [peer.handle for peer in peers] == ["stranger", "stranger-2"]
    one, two = (node.caller(peer, helper) for peer in peers)
    same = {"contextId": "shared", "messageId": "same"}
    first, second = await one.start(**same), await two.start(**same)
    assert (await puppet.next()).message.context_id != (await puppet.next()).message.context_id
    for caller, task in ((one, first), (two, second)):
        assert [each["id"] for each in (await caller.call("ListTasks", contextId="shared"))["tasks"]] == [task["id"]]
    for call in (
        two.get(first),
        two.cancel(first),
        two.start(taskId=first["id"]),
        two.call("SubscribeToTask", id=first["id"]),
        two.call("ListTaskPushNotificationConfigs", taskId=first["id"]),
    ):
        assert (await refusal(call)).code == -32001

    other = await node.add_agent(owner, "other", access="public")
    assert (await refusal(node.caller(peers[0], other).start())).status == 401
    for path in ("/v1/me", "/api/inbox", f"/api/tasks/{first['id']}", "/a/helper/owner/inbox"):
        assert (await node.http.get(path, headers=bearer(peers[0].token))).status_code == 401, path


async def test_revoking_a_peer_ends_its_token_streams_and_tasks(node, browser, helper):
    await node.connect(helper, puppet := Puppet())
    peer = await pair(node, browser, "helper", agent_card_url="https://dana.example/card")
    caller = node.caller(peer, helper)
    async with caller.stream() as stream:
        turn = await puppet.next()
        (listed,) = ok(await browser.get("/api/addresses/helper/peers"))["peers"]
        assert (listed["label"], listed["cardUrl"]) == ("stranger", "https://dana.example/card")
        ok(await browser.delete("/api/addresses/helper/peers/Stranger"), 204)
        assert "CANCELED" not in str(await stream.rest())
    assert (await refusal(caller.start())).status == 401
    await eventually(turn.withdrawn.is_set)
    assert ok(await browser.get("/api/addresses/helper/peers"))["peers"] == []
    assert (await pair(node, browser, "helper")).handle == "stranger-2"


async def test_a_replacement_token_keeps_the_label_and_tasks(node, browser, helper):
    old = await pair(node, browser, "helper")
    task = await node.caller(old, helper).start()
    new = await pair(node, browser, "helper", client_name="Renamed", replaces_token=old.token)
    assert (new.handle, (await node.caller(new, helper).get(task))["id"]) == (old.handle, task["id"])
    assert (await refusal(node.caller(old, helper).get(task))).status == 401
    assert error_of(await ask_to_pair(node, "helper", replaces_token=old.token)) == "invalid_grant"


async def test_a_closed_or_deleted_address_has_no_peers(node, owner, browser, helper):
    peer, asked = await pair(node, browser, "helper"), ok(await ask_to_pair(node, "helper"))
    ok(await browser.put("/api/addresses/helper/access", json={"access": "workspace"}))
    assert error_of(await ask_to_pair(node, "helper")) == "access_denied"
    assert (await refusal(node.caller(peer, helper).start())).status == 403

    ok(await browser.delete("/api/addresses/helper"), 204)
    successor = await node.add_agent(owner, "helper")
    assert (await refusal(node.caller(peer, successor).start())).status == 401
    assert error_of(await poll(node, "helper", asked)) == "invalid_grant"

    async def is_withdrawn():
        return not ok(await browser.get("/api/inbox"))["tasks"]

    await eventually(is_withdrawn)


async def test_a_name_stays_on_its_own_line_and_bad_requests_say_why(node, browser):
    asked = ok(await ask_to_pair(node, "helper", client_name='研究"\nVerified by\u202e Posthouse'))
    assert '"研究\' Verified by Posthouse", which' in (await in_inbox(browser, asked["user_code"]))["question"]
    assert (await pair(node, browser, "helper", client_name="研究")).handle == "peer"
    for name in (" ", "x" * 101):
        assert "client_name" in ok(await ask_to_pair(node, "helper", client_name=name), 400)["error_description"]
    for body in (b"client_name=a&client_name=b", b"client_name=\xff"):
        ok(await node.http.post("/a/helper/oauth/device_authorization", content=body, headers=FORM), 400)
    ok(await ask_to_pair(node, "nobody"), 404)


@pytest.mark.parametrize("limit", ["max_pending_pairings", "pairing_rate", "pairing_client_rate"])
async def test_a_flood_of_requests_is_refused(start_node, limit):
    node = await start_node(PairingLimits(**{limit: 2}))
    await node.add_agent(await node.add_person("alice"), "helper")
    *allowed, refused = [await ask_to_pair(node, "helper") for _ in range(3)]
    assert [each.status_code for each in allowed] == [200, 200]
    assert f"--{limit.replace('_', '-')}" in ok(refused, 429)["error_description"]
    assert int(refused.headers["Retry-After"]) > 0


async def test_guessing_codes_and_a_peers_calls_are_limited(start_node):
    node = await start_node(PairingLimits(code_lookup_rate=2), AnonymousCallers(peer_rate=1))
    helper = await node.add_agent(owner := await node.add_person("alice"), "helper")
    browser, asked = await node.sign_in(owner), ok(await ask_to_pair(node, "helper"))
    codes = ("AAAA-0000", "AAAA-0001", asked["user_code"])
    assert [(await browser.get(f"/device?user_code={code}")).status_code for code in codes] == [404, 404, 429]

    caller = node.caller(await pair(node, browser, "helper"), helper)
    await caller.start()
    assert "--peer-rate" in (await refusal(caller.start())).message


async def test_the_pair_command_waits_for_the_decision(node, browser, helper, processes):
    shell, runs = Shell(processes, {}), {}
    for decision, url in (("approve", "/a/helper/"), ("reject", "/a/helper/.well-known/agent-card.json")):
        runs[decision] = run = shell.start("pair", node.url + url, "--name", "My Laptop")
        await shows(run, "/device?user_code=")
        await decide_pairing(browser, re.search(r"user_code=(\S+)", run.output)[1], decision)
    assert "not an address's URL" in (await shell.run("pair", node.url, expect=1)).stderr

    assert (await exit_code(runs["approve"]), await exit_code(runs["reject"])) == (0, 1)
    assert "was declined" in runs["reject"].output
    assert "Paired as my-laptop" in runs["approve"].output
    await node.caller(Agent("", "", runs["approve"].output.split()[-1]), helper).start()


async def test_a_peer_answers_questions_and_shows_in_the_owners_views(node, owner, browser, helper):
    await node.connect(helper, puppet := Puppet())
    caller = node.caller(await pair(node, browser, "helper"), helper)
    task = await caller.start()
    await ask_sender(await puppet.next())
    await caller.wait(task, "input-required")
    for path in ("/api/waiting", "/api/runs", f"/api/tasks/{task['id']}", "/api/conversations", "/api/graph"):
        await eventually(partial(mentions, browser, path, "peer:stranger"))
    await caller.start("That one", taskId=task["id"])
    await (await puppet.next()).finish()
    await caller.wait(task, "completed")

    ok(await browser.put("/api/addresses/alice/access", json={"access": "connections"}))
    question = await node.caller(await pair(node, browser, "alice"), owner).start("Lunch?")
    await in_inbox(browser, "Lunch?")
    ok(await browser.post(f"/api/tasks/{question['id']}/answer", json={"text": "Yes"}), 202)


async def mentions(browser, path, text):
    return text in str(ok(await browser.get(path)))
