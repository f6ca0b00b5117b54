"""Real Chromium. Playwright's sync API cannot run inside trio, so its tests are plain functions on `processes.node()`.

tests/pages/conftest.py makes the fixtures `chromium` and `tab` from this.
"""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect, sync_playwright

from tests.support.node import PASSWORD
from tests.support.programs import missing

WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 375, "height": 720}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server"]
_FAILED_REQUEST = re.compile(r"Failed to load resource: (?:the server responded with a status of (\d+)|net::)")
_axe = cache(Axe)

expect.set_options(timeout=30_000)


def _chromium(playwright):
    """The one on PATH, or else Playwright's own, which is downloaded the first time."""
    if found := shutil.which("chromium"):
        return found
    if not Path(playwright.chromium.executable_path).exists():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], capture_output=True)
    return playwright.chromium.executable_path


@contextmanager
def launched():
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=_chromium(playwright), args=_QUIET)
        except PlaywrightError:
            browser = None
        yield browser or missing("needs Chromium: `apt install chromium`, or `playwright install --with-deps chromium`")


class Tab:
    """A page in a profile of its own. `problems` holds its console errors, which include CSP violations."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(**{"viewport": WIDE, "reduced_motion": "reduce"} | options)
        self.page = self.context.new_page()
        self.problems, self._expected = [], set()
        self.page.on("console", self._heard)
        self.page.on("pageerror", lambda error: self.problems.append(error.stack or error.message))
        self.page.on("dialog", lambda dialog: (self.problems.append(f"alert: {dialog.message}"), dialog.dismiss()))

    def _heard(self, message):
        if message.location["url"].endswith("/favicon.ico"):  # A stand-in's. The node's pages name their icon.
            return
        failed = _FAILED_REQUEST.match(message.text)
        if message.type == "error" and not (failed and int(failed[1] or 0) in self._expected):
            self.problems.append(f"{message.text} ({message.location['url']})")

    def expect_refusals(self, *statuses):
        """Chromium logs each failed request as an error. 0 stands for a node that cannot be reached."""
        self._expected.update(statuses)

    def sign_in(self, node, handle="alice"):
        credentials = {"email": f"{handle}@example.com", "password": PASSWORD}
        assert self.context.request.post(f"{node.url}/api/login", data=credentials).ok
        return self

    def visit(self, node, path):
        self.page.goto(node.url + path)
        self.settle()
        return self.page

    def settle(self):
        expect(self.page.locator("h1")).to_be_attached()
        expect(self.page.locator(".skeleton")).to_have_count(0)

    def press(self, name):
        """Clicks the button of that name, in the open dialog if there is one."""
        self._scope().get_by_role("button", name=name, exact=True).click()

    def fill(self, values):
        for label, value in values.items():
            self._scope().get_by_label(label, exact=True).fill(value)

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def error_at(self, label):
        """What a screen reader is told about a field that was refused. It must have the focus."""
        control = self._scope().get_by_label(label, exact=True)
        expect(control).to_have_attribute("aria-invalid", "true")
        expect(control).to_be_focused()
        return control.locator("..").get_by_role("alert").inner_text()

    def secret(self):
        """Reads what a dialog shows once, and closes it."""
        expect(self.page.get_by_text("It is not shown again")).to_be_visible()
        text = self._scope().locator("pre").first.inner_text()
        self.press("Done")
        return text

    def check_accessibility(self):
        """No serious or critical finding of axe-core, and nothing that makes the page scroll sideways."""
        self.settle()
        found = _axe().run(self.page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious] == []
        assert self.page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0

    def _scope(self):
        dialog = self.page.locator("dialog[open]")
        return dialog.last if dialog.count() else self.page
