import httpx

from tests.support.processes import free_port


def test_operator_commands_work_with_and_without_a_running_node(processes):
    data = processes.folder / ("long-" * 30)
    add = ("user", "add", "--password-stdin", "--data", data)
    assert "not a data folder" in processes.run("token", "--email", "a@b.c", "--data", data, expect=1).stderr
    added = processes.run(*add, "--email", "Zoë@Example.com", "--handle", "@Zoe", stdin="pässword one\r\n")
    assert added.stdout == "Added zoë@example.com as @zoe, an operator.\n"
    assert "8 to 1024" in processes.run(*add, "--email", "b@b.c", "--handle", "bob", stdin="short", expect=1).stderr

    node = processes.node(name=data.name)
    assert (
        "already has an account"
        in node.operate(*add[:3], "--email", "zoë@example.com", "--handle", "z2", stdin="password", expect=1).stderr
    )
    login = {"email": "zoë@example.com", "password": "pa\u0308ssword one"}
    assert httpx.post(f"{node.url}/api/login", json=login, trust_env=False).status_code == 200
    assert '"directory"' in node.operate("stats").stdout
    assert "another Posthouse" in node.operate("serve", "--port", free_port(), expect=1).stderr
    assert "cannot listen" in processes.run("serve", "--port", node.port, expect=1).stderr
    assert node.process.terminate() == 0
    assert "Traceback" not in node.process.output


def test_a_bad_setting_is_named(processes):
    assert "--public-url" in processes.run("serve", "--public-url", "example.com", expect=2).stderr
    assert "--port" in processes.run("serve", env={"POSTHOUSE_PORT": "70000"}, expect=2).stderr


def test_a_tunnel_stops_at_a_wrong_token_and_leaves_in_good_order(processes):
    node = processes.node()
    refused = processes.run("tunnel", "--server", node.url, "--token", "lgr_wrong", "--echo", expect=1)
    assert "unknown or has been revoked" in refused.stderr
    tunnel = node.tunnel(node.add_agent("echo"), "--echo")
    assert tunnel.terminate() == 0
    assert "Traceback" not in tunnel.output


def test_the_demo_can_stop_after_its_story(processes):
    output = processes.run("demo", "--exit").stdout
    assert output.count("Receipt red_") == 2 and "Ctrl-C" not in output
