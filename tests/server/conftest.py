import pytest
from server_browser import Page, chromium, has_chromium
from server_support import TABLE, serving
from support import ARM, HYBRID, SERVER, VM, write_files


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("tables"), {"demo.json": TABLE}) / "demo.json"


@pytest.fixture(scope="session")
def roots():
    return {"local": HYBRID, "server": SERVER, "arm": ARM, "vm": VM, "mesh": "preset:arm-server"}


@pytest.fixture(scope="session")
def service(roots, table):
    """Shared by the tests that change nothing."""
    others = [f"--machine={name}={root}" for name, root in roots.items() if name != "local"]
    with serving("--root", roots["local"], "--catalog", table, *others) as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    pytest.importorskip("selenium")
    if not has_chromium():
        pytest.skip("needs chromium and chromedriver on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A script error or a breach of the content policy fails the test."""
    page = Page(browser)
    page.resize(1440, 1000)
    page.prefer("light")
    yield page
    browser.get("about:blank")
    assert [entry["message"] for entry in browser.get_log("browser") if entry["source"] != "network"] == []
