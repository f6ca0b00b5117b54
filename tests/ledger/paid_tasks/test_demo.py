"""`posthouse demo`, and the commands of paid tasks against the node that it leaves running."""

import re

import httpx

from tests.support.processes import POSTHOUSE, wait_until


def test_the_demo_tells_its_story_and_leaves_a_busy_node_to_sign_in_to(processes):
    demo = processes.start(POSTHOUSE, "demo", "--no-browser", env={"TMPDIR": str(processes.folder)})
    demo.wait_for("Ctrl-C")
    story = (
        r"@researcher: Held 3 credits.*@researcher: Paid 2 credits.*Raise it to 10 .*4 credits .\S+ on @illustrator.*"
        "You approve.*@illustrator: Paid 4 credits.*scripted-model at demo: 40 tokens in.*"
        "Raise it to 15 .*You approve.*scripted-model at demo.*cost 12 credits.*"
        "paid 2 credits of the 3.*paid 4 credits of the 4"
    )
    assert re.search(story, demo.output, re.DOTALL), demo.output

    url, token = re.search(r"(http://[^/]+)/app/login/link#(\S+)", demo.output).groups()
    with httpx.Client(base_url=url, trust_env=False) as browser:
        browser.post("/api/login/link/claim", json={"token": token}).raise_for_status()
        (approval,) = wait_until(lambda: browser.get("/api/inbox").json()["tasks"])
        assert approval["inPerson"]
        key = browser.post("/api/keys", json={}).raise_for_status().json()["key"]

    env = {"POSTHOUSE_SERVER": url, "POSTHOUSE_TOKEN": key}
    assert "costs 1.5 credits" in processes.run("price", "@Editor", "1.5", env=env).stdout
    unfunded = processes.run("send", "@researcher", "Owls", "--budget", "3", "--wait", env=env, expect=3)
    assert "insufficient funds" in unfunded.stderr
    assert demo.terminate() == 0
    assert "Traceback" not in demo.output
    assert not list(processes.folder.glob("posthouse-demo-*"))
