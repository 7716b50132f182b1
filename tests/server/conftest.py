import pytest
from server_browser import BROWSERS, Page, started
from server_support import TABLE, VENDOR_TABLE, serving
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
def vendor(tmp_path_factory):
    """Two vendors' servers, with metrics such as a catalog brings."""
    table = write_files(tmp_path_factory.mktemp("tables"), {"vendor.json": VENDOR_TABLE}) / "vendor.json"
    machines = ["--machine=intel=preset:intel-server", "--machine=amd=preset:amd-server"]
    with serving("--no-local", "--catalog", table, *machines) as running:
        yield running


@pytest.fixture(scope="session", params=BROWSERS)
def browser(request):
    with started(request.param) as running:
        yield running


@pytest.fixture
def page(browser):
    page = Page(browser)
    page.resize(1440, 1000)
    page.prefer("light")
    yield page
    page.close()
