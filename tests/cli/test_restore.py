"""What a node knows, and what its clients see, after it has gone back."""

import os
import shutil

import pytest

from posthouse.providers.agents.echo import Echo
from posthouse.storage.backup import back_up
from posthouse.storage.connection import StoreRefused
from posthouse.storage.folder import DATABASE_NAME, KEY_NAME
from posthouse.storage.restore import restore
from tests.storage.test_interruptions import make_node
from tests.support.credits import Market, ok
from tests.support.node import bearer
from tests.support.processes import wait_until
from tests.support.watching import Dashboard


async def go_back(node, source):
    await node.stop()
    restored = restore(source, node.folder)
    await node.start()
    return restored


async def test_a_reader_whose_position_was_lost_hears_of_the_restore_and_misses_nothing_after_it(node, owner, tmp_path):
    echo, dashboard = await node.add_agent(owner, "echo"), Dashboard(node, owner)
    await node.connect(echo, Echo())
    caller = node.caller(owner, echo)
    await caller.send("kept")
    back_up(node.folder, tmp_path / "backup")
    for _ in range(2):  # The same backup, twice.
        await caller.send("lost")
        position = (await dashboard.log())[-1]["seq"]
        await go_back(node, tmp_path / "backup")
        for text in ("one", "two", "three"):
            await caller.send(text)
        async with dashboard.events(since=position) as events:
            await caller.send("four")
            expected = await dashboard.log(position)
            assert await events.through(expected[-1]["seq"]) == expected
        assert expected[0]["kind"] == "restored" and expected[-1]["seq"] < 2**53
        assert [entry["summary"] for entry in expected if entry["kind"] == "task"] == ["one", "two", "three", "four"]
        assert await dashboard.titles() == ["four", "three", "two", "one", "kept"]


async def test_what_was_revoked_after_the_backup_stays_revoked(node, tmp_path):
    market = await Market.open(node, granted_uc=100)
    alice = bearer(market.alice.token)
    back_up(node.folder, tmp_path / "early")
    spare, kept = [ok(await node.http.post("/api/addresses/buyer/tokens", json={}, headers=alice)) for _ in range(2)]
    shop_key = ok(await market.call(market.sam.token, f"{market.path}/api-keys", {"scopes": ["redemptions"]}))
    invitation = ok(await market.browser.post("/api/invites", json={"role": "member"}))
    back_up(node.folder, tmp_path / "late")
    ok(await node.http.delete(f"/api/addresses/buyer/tokens/{spare['id']}", headers=alice))
    keyed = bearer(market.sam.token) | {"Idempotency-Key": "revoke"}
    ok(await node.http.delete(f"{market.path}/api-keys/{shop_key['id']}", headers=keyed))

    # The early backup knows of neither token. That must revoke no more, and no less, in the late one.
    assert (await go_back(node, tmp_path / "early")).still_revoked == 0
    assert (await go_back(node, tmp_path / "late")).still_revoked == 2
    for token, path, status in [
        (kept["token"], "/v1/balance", 200),
        (spare["token"], "/v1/balance", 401),
        (shop_key["key"], market.path, 401),
    ]:
        assert (await node.http.get(path, headers=bearer(token))).status_code == status
    assert (await market.browser.get("/api/me")).status_code == 401
    assert (await node.http.get(f"/api/invites/{invitation['token']}")).status_code == 410


async def test_a_standby_takes_over_from_a_database_alone(node, owner, tmp_path):
    echo = await node.add_agent(owner, "echo")
    task = await node.caller(owner, echo).start("queued")
    for name in (DATABASE_NAME, f"{DATABASE_NAME}-wal"):
        shutil.copy(node.folder / name, tmp_path / name)
    await node.stop()
    standby = tmp_path / "standby"
    with pytest.raises(StoreRefused, match=f"standby/{KEY_NAME} is missing"):
        restore(tmp_path / DATABASE_NAME, standby)

    shutil.copy(node.folder / KEY_NAME, standby)
    (standby / "avatars").mkdir()
    (standby / "avatars/one").write_text("pixels")
    assert restore(tmp_path / DATABASE_NAME, standby).still_revoked is None
    node.folder = standby
    await node.start()
    await node.connect(echo, Echo())
    await node.caller(owner, echo).wait(task, "completed")
    assert (standby / "avatars/one").read_text() == "pixels"
    assert node.db.value("SELECT count(*) FROM deliveries_paused") == 1


def test_a_command_makes_no_node_where_it_expects_one(processes):
    (processes.folder / "data").mkdir()
    assert "holds no Posthouse database" in processes.run("verify", expect=1).stderr
    assert not (processes.folder / "data" / DATABASE_NAME).exists()


def test_a_backup_that_is_told_to_stop_leaves_nothing(processes):
    make_node(processes.folder / "data", "large", rows=15_000)
    (target := processes.folder / "backups").mkdir()
    backup = processes.start(processes.posthouse, "backup", target / "backup")
    files = f"/proc/{backup.popen.pid}/fd"
    wait_until(lambda: any(str(target) in os.path.realpath(f"{files}/{name}") for name in os.listdir(files)))
    assert backup.terminate() == 143 and os.listdir(target) == []
