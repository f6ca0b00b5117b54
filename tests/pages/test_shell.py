"""What needs the real commands: a node that is killed, and `posthouse login`."""

import re

import httpx
from playwright.sync_api import expect

from tests.support.node import bearer


def test_a_lost_connection_heals_and_the_command_line_signs_in(processes, tab):
    node = processes.node()
    page = tab.sign_in(node).visit(node, "/app/nowhere")
    tab.sees("There is no page at this address")
    tab.follow("Runs")
    page.get_by_role("button", name="New task").first.click()
    tab.fill({"To": "alice", "Message": "Typed before the crash"})

    tab.expect_refusals(0)
    node.process.kill()
    tab.sees("Connection lost")
    tab.press("Send")
    tab.sees("The node cannot be reached")
    tab.context.set_offline(True)
    node.start()
    missed = {"to": "alice", "text": "Sent while the tab was away"}
    httpx.post(f"{node.url}/api/send", json=missed, headers=bearer(node.key), trust_env=False).raise_for_status()
    tab.context.set_offline(False)
    expect(page.get_by_text("Connection lost")).to_have_count(0)
    tab.sees("Sent while the tab was away")
    tab.press("Send")
    expect(page.get_by_role("heading", level=1)).to_have_text("Typed before the crash")

    login = processes.start(processes.posthouse, "login", "--server", node.url, env={"BROWSER": "true"})
    login.wait_for("/app/cli?")
    page.goto(re.search(r"http\S+/app/cli\S+", login.output)[0])
    tab.check_accessibility()
    tab.press("Approve")
    login.wait_for("Logged in as")
