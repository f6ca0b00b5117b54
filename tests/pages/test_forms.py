import pytest
from playwright.sync_api import expect

from posthouse.wire.codec import decode
from tests.support.inbox import APPROVAL, ask_sender, form
from tests.support.stage import staged
from tests.tasks.inbox.test_forms import OK_AND_WIPE, SHIPPING, WIPE


def test_an_answer_holds_only_what_the_person_saw(stage, tab, person):
    agent = stage.add_puppet(person, "former")
    task, turn = stage.begin(person, agent, "Ship it")
    for schema, metadata, checkbox, button, expected in [
        (SHIPPING, {}, "Express (optional)", "Send answer", {"address": "Rue 4", "express": False}),
        (WIPE, {APPROVAL: True}, "Wipe (optional)", "Approve", {"wipe": False}),
        (OK_AND_WIPE, {}, "Wipe (optional)", "Approve", {"ok": True, "wipe": False}),
    ]:
        stage.run(ask_sender, turn, parts=form(schema), metadata=metadata)
        page = tab.visit(stage, f"/app/inbox/{task}")
        expect(page.get_by_label(checkbox)).not_to_be_checked()
        expect(page.get_by_text("Approving says yes to “ok”")).to_have_count(int("ok" in expected))
        if "address" in expected:
            tab.fill({"Address (optional)": expected["address"]})
        tab.press(button)
        turn = stage.run(agent.puppet.next)
        assert [decode(part.data, dict) for part in turn.message.parts if part.data] == [expected]


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("node")) as running:
        yield running
