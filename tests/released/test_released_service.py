"""What the service alone answers, in every release: its own documents, paging and errors. Add; never take away."""

import pytest
from server_support import serving
from support import HYBRID
from test_released_commands import key_paths

LOCAL = "/v1/machines/local"
SUMMARY = ".arch .cpuid .error .live .name .online_cpus .pmu_count .present_cpus .revision .scanned .status .warnings"
KEYS = {
    "/v1/health": ".machines .problems .problems.error .problems.machine .status .version",
    "/v1/machines": SUMMARY,
    "/v1/machines?has=cycles": SUMMARY,
    LOCAL: SUMMARY,
    "/v1/machines/broken": ".error .name .status .warnings",
    f"{LOCAL}/cpus": ".cpu .online .package .thread_siblings",
    f"{LOCAL}/metadata": ".arch .byte_order .cpuid .events .features .hybrid_topology .mode .nr_cpus_available "
    ".nr_cpus_online .pmu_caps .pmu_mappings .warnings",
    "/v1/machines/arm/metadata": ".arm_spe.cpus.cpu .arm_spe.cpus.event_filter .arm_spe.cpus.midr .arm_spe.cpus.name "
    ".arm_spe.cpus.min_interval .arm_spe.cpus.pmu_type .arm_spe.pmu_type .arm_spe.version",
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    (folder / "broken.snapshot").write_text("not a snapshot\n")
    with serving("--root", HYBRID, "--machine", "arm=preset:arm-server", "--snapshots", folder) as running:
        yield running


@pytest.mark.parametrize("path", KEYS)
def test_json_keys(service, path):
    assert set(KEYS[path].split()) <= key_paths(service.get(path).json)


def test_statuses_and_the_announcement(service):
    assert {"url", "socket", "machines"} <= set(service.announcement)
    assert service.get("/v1/health").json["status"] == "degraded"
    statuses = {row["name"]: row["status"] for row in service.get("/v1/machines").json}
    assert statuses == {"local": "ok", "arm": "ok", "broken": "unusable"}


@pytest.mark.parametrize("route", ["events", "metrics", "search"])
def test_a_page_is_a_plain_array_with_its_total_and_scan_in_headers(service, route):
    whole = service.get(f"{LOCAL}/{route}", q="cycle").json
    page = service.get(f"{LOCAL}/{route}", q="cycle", offset=1, limit=1)
    assert (len(page.json), page.json, page.headers["X-Total-Count"]) == (1, whole[1:2], str(len(whole)))
    assert page.headers["Pmuscan-Status"] == "ok"
    assert page.headers["Pmuscan-Revision"] == service.get(LOCAL).json["revision"]


@pytest.mark.parametrize(
    ("line", "status", "code"),
    [
        (f"GET {LOCAL}/encode", 400, "bad_request"),
        ("GET /v1/nothing", 404, "unknown_route"),
        ("GET /v1/machines/nothing", 404, "unknown_machine"),
        (f"GET {LOCAL}/pmus/nothing", 404, "unknown_pmu"),
        (f"DELETE {LOCAL}", 405, "bad_method"),
        ("GET /v1/machines/broken/pmus", 409, "unusable"),
        (f"GET {LOCAL}/events?q={'a' * 300}", 413, "too_large"),
        (f"GET {LOCAL}/plan?event=nothing", 422, "refused"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_errors(service, line, status, code):
    reply = service.request(*line.split())
    assert (reply.status, reply.json["code"], bool(reply.json["error"])) == (status, code, True)


def test_every_error_code_is_in_the_openapi_document(service):
    codes = service.get("/openapi.json").json["components"]["schemas"]["Error"]["properties"]["code"]["enum"]
    assert set(codes) >= {
        "bad_request", "unauthorized", "foreign_host", "unknown_route", "unknown_machine", "unknown_pmu",
        "bad_method", "timeout", "unusable", "too_large", "refused", "busy", "stopping", "defect",
    }  # fmt: skip
