"""An operator adds a provider, and then follows and raises what a run spends on it."""

import pytest
from playwright.sync_api import expect

from tests.support.dashboards import row
from tests.support.models import HELLO, LOOPBACK, PROVIDER_KEY, Provider
from tests.support.node import bearer
from tests.support.stage import staged


@pytest.fixture
def stage(tmp_path):
    async def start_provider(nursery):
        providers.append(Provider(nursery))
        return []

    providers = []
    with staged(tmp_path, LOOPBACK, outside=start_provider) as stage:
        (stage.provider,) = providers
        yield stage


def test_from_adding_a_provider_to_raising_a_runs_budget(stage, tab):
    alice = stage.add_person("alice")
    writer = stage.add_agent(alice, "writer")
    stage.operate("/credits/grant", {"handle": "writer", "amountUc": "100000000"})
    page = tab.sign_in(stage).visit(stage, "/app/node")
    tab.press("Add a service")
    tab.fill({"Name": "local", "Base URL": f"{stage.provider.url}/v1", "Key": PROVIDER_KEY, "Prices": "house=1,10"})
    tab.press("Add")
    expect(row(tab, "/s/local")).to_contain_text("house=1,10")
    tab.check_accessibility()

    def call(max_tokens):
        body = {"model": "house", "messages": HELLO, "max_tokens": max_tokens}
        headers = bearer(writer.token) | {"Lagrange-Task": run_id, "Prefer": "wait=0"}
        return stage.run(stage.node.http.post, "/s/local/chat/completions", json=body, headers=headers).status_code

    run_id = stage.send(alice, "writer", "Write the report", budgetUc="500000")
    assert [call(100), call(900)] == [200, 402]
    tab.visit(stage, f"/app/runs/{run_id}")
    for text in ("house at local: 12 tokens in, 5 out", "$0.000062 of $0.005 spent or held", "Reached"):
        tab.sees(text)
    tab.check_accessibility()
    tab.press("Raise")
    tab.fill({"New total in credits": "2"})
    tab.press("Raise")
    tab.sees("of $0.02 spent or held")
    assert call(900) == 200

    tab.visit(stage, "/app/credits")
    page.get_by_text("Model", exact=True).click()
    expect(row(tab, "house at local")).to_contain_text("$0.000124")
    tab.check_accessibility()

    tab.visit(stage, "/app/node")
    tab.press("Remove")
    tab.press("Remove")
    tab.sees("No services yet")
