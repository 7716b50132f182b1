"""Headless Chromium and Firefox, and the page in either as a user handles it."""

import contextlib
import os
import shutil
import tempfile
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from selenium import webdriver
from server_support import eventually

# Runs before the page's own scripts. sessionStorage outlasts a reload.
_KEEP_ERRORS = """() => {
  const keep = (text) => sessionStorage.setItem("errors", (sessionStorage.getItem("errors") ?? "") + text + "\\n");
  addEventListener("error", (event) => keep(event.message));
  addEventListener("unhandledrejection", (event) => keep(event.reason));
  addEventListener("securitypolicyviolation", (event) => keep(event.violatedDirective));
}"""
IS_WHOLLY_IN_VIEW = """(({ left, top, right, bottom }) => [[left + 6, top + 6], [right - 6, bottom - 6]]
  .every((corner) => node.contains(document.elementFromPoint(...corner))))(node.getBoundingClientRect())"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, service, **chosen):
        self.close()
        self.browser.get(f"{service.url}#{urlencode(chosen, doseq=True)}")

    def close(self):
        """A script error or a breach of the content policy fails the test."""
        is_open = self.browser.current_url.startswith("http")
        errors = is_open and self.browser.execute_script(
            "const { errors } = sessionStorage; sessionStorage.clear(); return errors"
        )
        self.browser.get("about:blank")
        assert not errors

    def all(self, selector, expression="node.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})"
        return self.browser.execute_script(script, selector)

    def wait(self, selector, text=""):
        return eventually(lambda: [found for found in self.all(selector) if text in found])

    def click(self, selector):
        self.settle().wait(selector)
        self.browser.find_element("css selector", selector).click()

    def settle(self):
        """Waits until no panel is loading."""
        eventually(lambda: self.all("[aria-busy]") and not self.all("[aria-busy=true]"))
        return self

    def type(self, text):
        """In place of what the search box holds."""
        self.all("#search", "(node.focus(), node.select())")
        self.press(text)
        return self.settle()

    def paste(self, text):
        self.all("#search", "(node.focus(), node.select())")
        self.browser.execute_script("document.execCommand('insertText', false, arguments[0])", text)
        return self.settle()

    def choose_machine(self, name):
        self.wait(f"#machine [value={name}]")
        self.browser.find_element("css selector", f"#machine [value={name}]").click()

    def copy(self, selector):
        """What a Copy button puts on the clipboard."""
        self.browser.execute_script("return navigator.clipboard.writeText('')")
        self.click(selector)
        return eventually(lambda: self.browser.execute_script("return navigator.clipboard.readText()"))

    def address(self):
        return parse_qs(urlsplit(self.browser.current_url).fragment)

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.browser.browsing_context.set_viewport(context=self.browser.current_window_handle, viewport=size)

    def prefer(self, scheme):
        """WebDriver has no command for this."""
        if self.browser.name == "firefox":
            with self.browser.context("chrome"):
                script = "Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', arguments[0])"
                self.browser.execute_script(script, ["dark", "light"].index(scheme))
        else:
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def is_in_view(self, selector):
        """Whether its top left corner is on the screen, with nothing over it."""
        corner = "(({ x, y }) => document.elementFromPoint(x + 4, y + 4))(node.getBoundingClientRect())"
        return self.all(selector, f"node.contains({corner})")[:1] == [True]

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def focused(self):
        return self.all(":focus", "node.id || node.textContent")[0]

    def word(self, selector):
        return sum(1 << bit for bit in self.all(f"{selector} .set", "+node.dataset.bit"))


@contextlib.contextmanager
def started(name):
    """Skips the test where the browser or its driver is missing. Given both paths, Selenium downloads nothing."""
    start, programs, driver = BROWSERS[name]
    program = next(filter(None, map(shutil.which, programs)), None)
    if not program or not shutil.which(driver):
        give_up = pytest.fail if os.environ.get("PMUSCAN_REQUIRE_BROWSERS") else pytest.skip
        give_up(f"needs {name} and {driver} on PATH")
    with start(program, shutil.which(driver)) as browser:
        browser.script.add_preload_script(function_declaration=_KEEP_ERRORS)
        yield browser


@contextlib.contextmanager
def _chromium(program, driver):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = webdriver.ChromeOptions()
        options.binary_location, options.enable_bidi = program, True
        flags = (
            "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
            "--disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage "
            "--window-size=1440,1000"
        )
        for flag in flags.split():
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.add_argument(f"--user-data-dir={profile}")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
            permissions = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
            browser.execute_cdp_cmd("Browser.grantPermissions", permissions)
            yield browser


def _firefox(program, driver):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    options.set_preference("dom.events.testing.asyncClipboard", True)
    # Page.prefer() changes a preference of the running browser.
    return webdriver.Firefox(options, webdriver.FirefoxService(driver, service_args=["--allow-system-access"]))


BROWSERS = {
    "chromium": (_chromium, ("chromium", "chromium-browser"), "chromedriver"),
    "firefox": (_firefox, ("firefox-esr", "firefox"), "geckodriver"),
}
