"""From the link that an empty node prints to a frozen agent, through the installed command and one browser."""

import re
import shlex

from playwright.sync_api import expect

from tests.support.node import PASSWORD
from tests.support.processes import free_port

# Its last words wait for a file, so that the first can only have been streamed.
WRITER = "echo Once upon a time; until [ -e go ]; do sleep 0.05; done; echo they lived happily"


def test_from_the_setup_link_to_a_frozen_agent(processes, tab):
    data, page = processes.folder / "data", tab.page
    node = processes.start(processes.posthouse, "serve", "--data", data, "--port", free_port())
    node.wait_for("/app/setup#")
    page.goto(re.search(r"http\S+/app/setup#\S+", node.output)[0])
    tab.fill({"Email": "alice@example.com", "Handle": "alice", "Password": PASSWORD})
    tab.check_accessibility()
    tab.press("Create account")

    # A connected agent, by the command that the page shows.
    tab.sees("Connect your first agent")
    tab.fill({"Handle": "writer"})
    tab.press("Create address")
    *tunnel, backend = shlex.split(page.locator("pre").inner_text())
    assert backend == "--echo"
    tab.check_accessibility()
    processes.start(*tunnel, "--exec", WRITER)
    tab.sees("@writer is online")

    # A streamed run.
    tab.press("Send a task")
    tab.fill({"Message": "Tell a story"})
    tab.press("Send")
    expect(page.locator(".stream")).to_have_text("Once upon a time")
    tab.check_accessibility()
    (processes.folder / "go").touch()
    tab.sees("they lived happily")
    expect(page.locator(".page-header")).to_contain_text("Completed")

    # The writer gets a price, and a second agent credit that it may spend only with consent.
    tab.follow("Agents")
    tab.follow("@writer")
    tab.follow("Price")
    tab.fill({"Credits for each task": "25"})
    tab.press("Save price")
    tab.sees("Each task costs up to 25 credits ($0.25)")
    tab.check_accessibility()
    tab.follow("Agents")
    tab.press("New agent")
    tab.fill({"Handle": "editor"})
    tab.press("Create agent")
    as_editor = {"POSTHOUSE_TOKEN": tab.secret(), "POSTHOUSE_SERVER": tunnel[tunnel.index("--server") + 1]}
    processes.run("credits", "grant", "editor", 100, "--data", data)
    tab.follow("Credits")
    tab.follow("@editor")
    tab.follow("Caps")
    tab.fill({"Ask me above": "10"})
    tab.press("Save caps")
    tab.sees("Saved")

    # An approved payment.
    tab.follow("Inbox")
    order = processes.start(processes.posthouse, "send", "@writer", "Another story", "--wait", env=as_editor)
    tab.follow("25 credits")
    tab.sees("Approve")
    tab.check_accessibility()
    assert "happily" not in order.output
    tab.press("Approve")
    order.wait_for("they lived happily")
    tab.follow("Credits")
    account = page.get_by_role("row").filter(has_text="@editor")
    expect(account.get_by_role("cell")).to_contain_text(["25 credits $0.25", "75 credits $0.75"])

    # A frozen agent.
    tab.follow("@editor")
    tab.press("Freeze")
    tab.press("Freeze")
    tab.sees("This account is frozen")
    tab.check_accessibility()
    refused = processes.run("send", "@writer", "One more", "--wait", env=as_editor, expect=3)
    assert "frozen" in refused.stdout + refused.stderr
    tab.follow("History")
    expect(page.get_by_role("row").filter(has_text="Paid")).to_have_count(1)
