import pytest

from posthouse.providers.agents.echo import Echo
from posthouse.storage.backup import back_up
from posthouse.storage.connection import StoreRefused
from posthouse.storage.restore import restore
from tests.support.a2a import message, output_of
from tests.support.receiver import start_receiver


async def test_a_backup_of_a_running_node_restores_whole_with_deliveries_paused(start_node, nursery, tmp_path):
    receiver = await start_receiver(nursery)
    node, archive = await start_node(receiver.settings), tmp_path / "backup.tar.gz"
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "echo")
    caller, push = (
        node.caller(owner, agent),
        {"returnImmediately": True, "taskPushNotificationConfig": {"url": receiver.url}},
    )
    kept = (await caller.call("SendMessage", message=message("kept"), configuration=push))["task"]
    (node.folder / "files").mkdir()
    (node.folder / "files/picture").write_bytes(b"pixels")
    back_up(node.folder, archive)
    assert archive.stat().st_mode & 0o077 == 0
    await caller.start("after the backup")
    with pytest.raises(StoreRefused, match="another Posthouse"):
        restore(archive, node.folder)

    await node.stop()
    set_aside = restore(archive, node.folder).set_aside
    await node.start()
    assert (set_aside / "posthouse.db").exists() and (node.folder / "files/picture").read_bytes() == b"pixels"
    received_before = len(receiver.requests)
    await node.connect(agent, Echo())
    assert output_of(await caller.wait(kept, "completed")) == "kept"
    assert ((await caller.call("ListTasks"))["totalSize"], len(receiver.requests)) == (1, received_before)
    await node.operator().put("/deliveries", json={"paused": False})
    await receiver.wait(received_before + 1)


def test_a_bad_archive_changes_nothing(processes):
    data, archive = processes.folder / "data", processes.folder / "backup"
    processes.run("user", "add", "--email", "a@b.c", "--handle", "alice", "--password-stdin", stdin="password")
    processes.run("backup", archive)
    assert "already exists" in processes.run("backup", archive, expect=1).stderr
    before = sorted(data.iterdir())
    archive.write_bytes(archive.read_bytes()[:-2000])
    assert "cannot restore" in processes.run("restore", archive, expect=1).stderr
    assert sorted(data.iterdir()) == before
