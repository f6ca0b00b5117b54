"""An agent that is signed in with AgentID through Clerk."""

from tests.identity.oauth.test_providers import bind, overview
from tests.support.credits import ok, refusal
from tests.support.identity_providers import AgentIdService, ClerkService
from tests.support.services import Customer

CALL = {"service": "github", "action": "get_readme", "input": {"repository": "octo/widget"}}


async def test_it_runs_services_from_its_own_account_and_approves_nothing(start_node, nursery):
    clerk, agentid = ClerkService(nursery), AgentIdService(nursery)
    customer = await Customer.of(start_node, nursery, clerk.settings, agentid.settings)
    clerk.node = agentid.node = customer.node
    clerk.add_agent("user_9", agentid)
    await bind(customer.browser, await overview(clerk), "buyer")
    session, sibling = clerk.session("user_9"), await customer.node.add_agent(customer.alice, "sibling")

    async def run_as(agent):
        return await customer.call(session, "/v1/owner/run", CALL | {"agentId": agent.id})

    ok(await customer.call(session, "/v1/services/execute", CALL))
    ok(await run_as(customer.agent))
    assert refusal(await run_as(sibling)) == (404, "NOT_FOUND")
    ok(await customer.set_caps(approvalAboveUc="1"))
    assert refusal(await run_as(customer.agent)) == (403, "APPROVAL_REQUIRED")
    connecting = await customer.call(session, "/v1/services/connectors/agentmail", {"apiKey": "am_x"}, "PUT")
    assert connecting.status_code == 401
    assert await customer.spent_and_held() == (200_000, 0)
