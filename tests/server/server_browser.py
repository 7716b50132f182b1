"""A headless Chromium, and the page in it as a user handles it."""

import contextlib
import os
import shutil
import tempfile
from urllib.parse import parse_qs, urlencode, urlsplit

from server_support import eventually


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, service, **chosen):
        self.browser.get("about:blank")
        self.browser.get(f"{service.url}#{urlencode(chosen, doseq=True)}")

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

    def choose_machine(self, name):
        self.wait(f"#machine [value={name}]")
        self.browser.find_element("css selector", f"#machine [value={name}]").click()

    def copy(self, selector):
        """What a Copy button puts on the clipboard."""
        permissions = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
        self.browser.execute_cdp_cmd("Browser.grantPermissions", permissions)
        self.browser.execute_script("return navigator.clipboard.writeText('')")
        self.click(selector)
        return eventually(lambda: self.browser.execute_script("return navigator.clipboard.readText()"))

    def address(self):
        return parse_qs(urlsplit(self.browser.current_url).fragment)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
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


def has_chromium():
    return _chromium() and shutil.which("chromedriver")


def _chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def chromium():
    from selenium import webdriver

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = webdriver.ChromeOptions()
        options.binary_location = _chromium()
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
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        # Given the driver's path, Selenium downloads nothing.
        with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
            yield browser
