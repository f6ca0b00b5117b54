from playwright.sync_api import expect


def test_a_lost_connection_is_shown_and_heals(processes, tab):
    node = processes.node()
    page = tab.sign_in(node).visit(node, "/app/nowhere")
    tab.sees("There is no page at this address")
    tab.check_accessibility()

    tab.expect_refusals(0)
    node.process.kill()
    tab.sees("Connection lost")
    node.start()
    expect(page.get_by_text("Connection lost")).to_have_count(0)
