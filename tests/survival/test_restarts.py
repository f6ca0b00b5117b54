"""Agents and tunnels, as real processes, restart under their work. `make survive` sets RESTARTS to 20."""

import json
import os
import sys
from collections import Counter

import httpx
import pytest

from tests.support.a2a import message, output_of, state_of
from tests.support.credits import ok
from tests.support.node import bearer
from tests.support.paid import escrow_problems, open_shop
from tests.support.processes import ROOT, free_port, has_ended, wait_until

RESTARTS = int(os.environ.get("RESTARTS", "1"))
TASKS_A_RESTART = 50

# It stops once at each point, to be killed there.
PARENT = """
point() { [ -e "point-$1" ] || { echo "$$ $POSTHOUSE_TOKEN" > new && mv new "point-$1"; sleep 60; }; }
posthouse send @seller one --wait; point 1
posthouse send @seller one --wait; point 2
posthouse send @seller three --wait; point 3
question=$(posthouse send --owner "May I?"); point 4
posthouse task "$question" --wait; point 5
"""


def client(node):
    return httpx.Client(base_url=node.url, headers=bearer(node.key) | {"A2A-Version": "1.0"}, trust_env=False)


@pytest.mark.timeout(120 + 20 * RESTARTS)
@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_a_queue_is_worked_off_while_its_agent_and_its_tunnel_restart(processes, how):
    node, port, runs = processes.node("--lease-grace-s", "0.5"), free_port(), processes.folder / "runs.txt"
    token, texts = node.add_agent("worker"), [str(n) for n in range(TASKS_A_RESTART * RESTARTS)]
    starters = {
        "agent": lambda: processes.start(sys.executable, ROOT / "tests/survival/counting_service.py", port),
        "tunnel": lambda: node.tunnel(token, "--http", f"http://127.0.0.1:{port}"),
    }
    runs.touch()
    with client(node) as http:

        def call(method, **params):
            return ok(http.post("/a/worker/rpc", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))[
                "result"
            ]

        at_once = {"returnImmediately": True}
        ids = [call("SendMessage", message=message(text), configuration=at_once)["task"]["id"] for text in texts]
        running = {name: start() for name, start in starters.items()}
        for name in [*starters] * RESTARTS:
            goal = len(runs.read_text().split()) + 10
            wait_until(lambda goal=goal: len(runs.read_text().split()) >= goal)
            getattr(running[name], how)()
            running[name] = starters[name]()
        wait_until(lambda: call("ListTasks", status="TASK_STATE_COMPLETED")["totalSize"] == len(ids), 120)
        assert [output_of(call("GetTask", id=task_id)) for task_id in ids] == texts
    repeated = [text for text, count in Counter(runs.read_text().split()).items() if count > 1]
    assert bool(repeated) == (how == "kill")
    print(f"\n{how}: {len(ids)} tasks, {RESTARTS} restarts of each, {len(repeated)} tasks ran again")


def test_a_parent_that_is_killed_at_every_point_pays_and_asks_once(processes):
    node = processes.node("--lease-grace-s", "0.1")
    seller, buyer = open_shop(node, price_uc=100, granted_uc=1000)
    node.tunnel(seller, "--exec", "echo >> hired; cat; echo")
    with client(node) as http:
        sent = ok(http.post("/api/send", json={"to": "buyer", "text": "go", "budgetUc": "300"}))["result"]["task"]
        for number in range(1, 6):
            tunnel, point = node.tunnel(buyer, "--exec", PARENT), processes.folder / f"point-{number}"
            if number == 5:
                (question,) = ok(http.get("/api/inbox"))["tasks"]
                ok(http.post(f"/api/tasks/{question['id']}/answer", json={"text": "yes"}))
            wait_until(point.exists)
            pid, token = point.read_text().split()
            assert http.get("/v1/me", headers=bearer(token)).status_code == 200
            tunnel.kill()
            wait_until(lambda pid=pid: has_ended(pid))
            wait_until(lambda token=token: http.get("/v1/me", headers=bearer(token)).status_code == 401)
        node.tunnel(buyer, "--exec", PARENT)
        wait_until(lambda: state_of(ok(http.get(f"/api/tasks/{sent['id']}"))["task"]) == "completed")
        run = ok(http.get(f"/api/runs/{sent['id']}"))
        assert output_of(ok(http.get(f"/api/tasks/{sent['id']}"))["task"]).split() == ["one", "one", "three", "yes"]
        assert [task["recipient"] for task in run["tasks"]] == ["buyer", "seller", "seller", "seller", "alice"]
        assert ok(http.get("/v1/balance", headers=bearer(buyer)))["availableUc"] == "700"
    assert ((processes.folder / "hired").read_text(), escrow_problems(node.data)) == ("\n" * 3, [])


def test_a_script_has_nothing_with_which_to_leave_its_runs_budget(processes):
    node = processes.node()
    node.tunnel(open_shop(node, price_uc=100, granted_uc=1000)[0], "--echo")
    processes.run("login", "--server", node.url, "--email", "alice@example.com", stdin="correct horse\n")
    script = """
        env | grep -c 'lg[rk]_'
        env -u POSTHOUSE_TOKEN posthouse send @seller a --budget 1 --wait 2>&1
        unset LAGRANGE_TASK_ID POSTHOUSE_TASK
        posthouse send @seller b --budget 1 --json --timeout 1s
        true"""
    # The tunnel makes its own address, with an API key and no saved token.
    flags = ("--server", node.url, "--address", "made", "--create", "--exec", script)
    processes.start(processes.posthouse, "tunnel", *flags, env={"POSTHOUSE_TOKEN": node.key}).wait_for("is online")
    node.operate("credits", "grant", "made", "1")
    secrets, refusal, waiting = processes.run("send", "@made", "go", "--budget", "$0", "--wait").stdout.split("\n", 2)
    assert (secrets, "need its POSTHOUSE_SERVER and POSTHOUSE_TOKEN" in refusal) == ("0", True)
    assert json.loads(waiting)["state"].lower().replace("_", "-").endswith("auth-required")
