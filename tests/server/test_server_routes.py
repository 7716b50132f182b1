"""Each route against its command, byte for byte, and against the OpenAPI document."""

import copy
import os

import jsonschema
import pytest
from server_support import serving
from support import ARM, HYBRID, PROJECT, run, write_files

import pmuscan

MACHINES = ["local", "server", "arm", "vm", "mesh"]
SPECS = ["cycles:u", "{cycles,instructions}:k", "topdown-retiring", "mem:0x1000/8:w", "cpu*/event=0x3c/", "cyclez", "{"]
CODES = ["r3c", "r20d1", "cpu_core/config=0x12a,config1=0x10001/", "cpu/config=0xffffffffffffffff/", "1:2", "é/"]
# The route, its query, and the command that prints the same.
CASES = [
    ("pmus", {}, ["pmus"]),
    ("pmus", {"pmu": "*imc*"}, ["pmus", "*imc*"]),
    ("events", {}, ["list"]),
    ("events", {"q": ["l2", "miss"]}, ["list", "l2", "miss"]),
    ("events", {"q": "demo.*", "deprecated": "true"}, ["list", "demo.*", "--deprecated"]),
    ("events", {"pmu": "software"}, ["list", "--pmu", "software"]),
    ("events", {"q": "sched:*"}, ["list", "sched:*"]),
    ("events", {"q": "(l2|l3).+"}, ["list", "(l2|l3).+"]),
    ("encode", {"spec": "cycles"}, ["encode", "cycles"]),
    ("encode", {"spec": "no_such_event"}, ["encode", "no_such_event"]),
    ("encode", {"spec": SPECS}, ["encode", *SPECS]),
    ("decode", {"spec": CODES}, ["decode", *CODES]),
    ("explain", {"name": "hnf_cache_miss"}, ["explain", "hnf_cache_miss"]),
    ("explain", {"name": "l2_request.miss"}, ["explain", "l2_request.miss"]),
    ("explain", {"name": "demo_ipc"}, ["explain", "demo_ipc"]),
    ("search", {"q": "cache misses"}, ["search", "cache", "misses", "--limit", "0"]),
    ("search", {"q": ["l2", "miss"], "limit": 3}, ["search", "l2", "miss", "--limit", "3"]),
    ("search", {"q": "qqqq"}, ["search", "qqqq"]),
    ("plan", {"event": ["task-clock", "{cs,faults}"]}, ["plan", "-e", "task-clock", "-e", "{cs,faults}"]),
    ("metrics", {}, ["metrics"]),
    ("metrics", {"q": "demo", "all": "true"}, ["metrics", "demo", "--all"]),
]


@pytest.fixture(scope="module")
def openapi(service):
    return service.get("/openapi.json").json


@pytest.fixture(scope="module")
def conforms(openapi):
    """The published types allow new keys. Here they do not, so a key that they lack fails the test."""
    components = copy.deepcopy(openapi["components"])
    for schema in components["schemas"].values():
        schema["additionalProperties"] = False

    def check(reply, route, method="get"):
        described = openapi["paths"][route][method]["responses"]["200" if reply.status == 200 else "4XX"]
        schema = described["content"][reply.headers["Content-Type"]]["schema"]
        assert schema, "the body has no type"
        assert all(name in reply.headers for name in described.get("headers", ()))
        body = reply.json
        if isinstance(body, list):  # one row of each shape
            body = list({tuple(row) if "EventName" in row else id(row): row for row in body}.values())
        jsonschema.Draft202012Validator(schema | {"components": components}).validate(body)

    return check


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(("route", "query", "command"), CASES, ids=[" ".join(case[2][:2]) for case in CASES])
def test_a_route_gives_the_bytes_of_its_command(service, roots, table, conforms, machine, route, query, command):
    reply = service.get(f"/v1/machines/{machine}/{route}", **query)
    assert reply.status == 200
    assert reply.body.decode() == run(*command, "--json", "--root", roots[machine], "--catalog", table).out
    conforms(reply, "/v1/machines/{machine}/" + route)


@pytest.mark.parametrize(("machine", "pmu"), [("local", "cpu_core"), ("local", "power"), ("server", "imc")])
def test_one_pmu_is_as_show_has_it(service, roots, conforms, machine, pmu):
    reply = service.get(f"/v1/machines/{machine}/pmus/{pmu}")
    assert reply.body.decode() == run("show", pmu, "--json", "--root", roots[machine]).out
    conforms(reply, "/v1/machines/{machine}/pmus/{pmu}")


@pytest.mark.parametrize(("route", "specs"), [("encode", SPECS), ("decode", CODES), ("encode", [])])
def test_a_batch_is_as_the_command_reads_it_from_stdin(service, table, conforms, route, specs):
    reply = service.post(f"/v1/machines/local/{route}", {"specs": specs})
    printed = run(route, "-", "--json", "--root", HYBRID, "--catalog", table, stdin="\n".join(specs).encode())
    assert reply.body.decode() == printed.out
    conforms(reply, "/v1/machines/{machine}/" + route, "post")


@pytest.mark.parametrize("machine", MACHINES)
def test_metadata_is_what_meta_writes_and_shows(service, roots, conforms, machine, tmp_path):
    file = tmp_path / "perf.data"
    assert run("meta", "write", "-o", file, "--root", roots[machine]).status == 0
    written = service.get(f"/v1/machines/{machine}/metadata/perf.data")
    assert (written.headers["Content-Type"], written.body) == ("application/octet-stream", file.read_bytes())
    shown = service.get(f"/v1/machines/{machine}/metadata")
    assert shown.body.decode() == run("meta", "show", file, "--json").out
    conforms(shown, "/v1/machines/{machine}/metadata")


@pytest.mark.parametrize(("a", "b"), [("local", "server"), ("arm", "mesh"), ("vm", "vm")])
def test_diff_is_as_the_command(service, roots, table, conforms, a, b):
    reply = service.get("/v1/diff", a=a, b=b)
    assert reply.body.decode() == run("diff", roots[a], roots[b], "--json", "--catalog", table).out
    assert bool(reply.json) == (a != b)
    conforms(reply, "/v1/diff")


@pytest.mark.parametrize(("route", "query"), [("events", {"q": "l2"}), ("metrics", {"all": "true"})])
def test_pages_add_up_to_the_whole(service, route, query):
    path = f"/v1/machines/local/{route}"
    whole = service.get(path, **query).json
    size = len(whole) // 2
    pages = [service.get(path, offset=offset, limit=size, **query) for offset in range(0, 4 * size, size)]
    assert len(pages[0].json) == size > 0
    assert [row for page in pages for row in page.json] == whole
    assert {page.headers["X-Total-Count"] for page in pages} == {str(len(whole))}


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ({"event": "branches", "metric": "demo_ipc"}, ["-e", "branches", "-M", "demo_ipc"]),
        ({"topdown": 1}, ["--topdown"]),
        ({"event": "r11,r12,r13", "counters": 2}, ["-e", "r11,r12,r13", "--counters", "2"]),
    ],
)
def test_a_plan_is_as_the_command(service, roots, table, conforms, query, options):
    reply = service.get("/v1/machines/server/plan", **query)
    assert reply.body.decode() == run("plan", *options, "--json", "--root", roots["server"], "--catalog", table).out
    assert reply.json["groups"]
    conforms(reply, "/v1/machines/{machine}/plan")


@pytest.mark.parametrize(
    ("name", "machines"),
    [
        ("HNF_CACHE_MISS", ["arm", "mesh"]),
        ("cs", MACHINES),
        ("hnf_cache", []),
        ("demo_lacking", []),
        ("demo", ["local", "server", "arm", "mesh"]),
        ("cs\ncycles", []),
    ],
)
def test_machines_can_be_chosen_by_a_name_that_they_have(service, name, machines):
    assert [row["name"] for row in service.get("/v1/machines", has=name).json] == machines


def test_machines_and_health(service, conforms):
    listed, health = service.get("/v1/machines"), service.get("/v1/health")
    assert [(row["name"], row["status"]) for row in listed.json] == [(name, "ok") for name in MACHINES]
    assert health.json == {"status": "ok", "version": pmuscan.__version__, "machines": 5, "problems": []}
    one, hybrid = service.get("/v1/machines/local"), pmuscan.scan(HYBRID)
    assert one.json == listed.json[0]
    assert (one.json["cpuid"], one.json["pmu_count"], one.json["live"]) == (hybrid.cpuid, len(hybrid.pmus), False)
    assert service.get("/v1/machines/local/pmus").headers["Pmuscan-Revision"] == one.json["revision"]
    conforms(listed, "/v1/machines")
    conforms(one, "/v1/machines/{machine}")
    conforms(health, "/v1/health")
    conforms(service.get("/v1/machines/none"), "/v1/machines/{machine}")


def test_the_document_names_every_route_and_only_its_own_errors(openapi):
    operations = [operation for methods in openapi["paths"].values() for operation in methods.values()]
    assert {operation["operationId"] for operation in operations} == {
        "health", "machines", "machine", "cpus", "pmus", "pmu", "events", "encode", "encode_batch", "decode",
        "decode_batch", "explain", "metrics", "metadata", "perf_data", "diff", "search", "plan", "selection", "record",
    }  # fmt: skip
    assert all(set(operation["responses"]) == {"200", "4XX"} for operation in operations)


def test_cpus_and_the_table_options(tmp_path, conforms):
    (tmp_path / "two.yaml").write_text("cpuid: GenuineIntel-6-8F-8\ncpus: 0-7\npackages: 2\nthreads: 2\noffline: 7\n")
    options = ["--no-builtin", "--compat-syntax", "regex"]
    cpuid = ["--cpuid", "GenuineIntel-6-97-2"]
    others = ["--machine", f"arm={ARM}", "--machine", f"two={tmp_path}/two.yaml"]
    with serving("--root", HYBRID, *cpuid, *options, *others) as service:
        for route, command in (("pmus", "pmus"), ("events", "list")):
            own = service.get(f"/v1/machines/local/{route}").body.decode()
            assert own == run(command, "--json", "--root", HYBRID, *cpuid, *options).out
            other = service.get(f"/v1/machines/arm/{route}").body.decode()
            assert other == run(command, "--json", "--root", ARM, *options).out
        cpus = service.get("/v1/machines/two/cpus")
    assert cpus.json[0] == {"cpu": 0, "online": True, "package": 0, "thread_siblings": "0-1"}
    assert [(cpu["online"], cpu["package"]) for cpu in cpus.json[4:7]] == [(True, 1)] * 3
    assert not cpus.json[7]["online"]
    conforms(cpus, "/v1/machines/{machine}/cpus")


def test_without_a_root_local_is_the_running_machine():
    with serving() as service:
        assert service.get("/v1/machines/local").json["live"] is True
        assert service.get("/v1/machines/local/pmus").body.decode() == run("pmus", "--json").out


@pytest.mark.parametrize(("goal", "events"), [("loads", []), ("std.ipc", []), ("branches", ["branch-misses"])])
def test_a_recording_is_as_the_command(service, table, conforms, goal, events):
    reply = service.get("/v1/machines/local/record", goal=goal, event=events)
    options = [f"--event={event}" for event in events]
    assert (
        reply.body.decode()
        == run("plan", "--record", goal, *options, "--json", "--root", HYBRID, "--catalog", table).out
    )
    conforms(reply, "/v1/machines/{machine}/record")


def test_a_selection_names_all_that_is_lacking_and_plans_the_rest(service, conforms):
    events = ["cs", "nope", "{cs,stalled-cycles-frontend}", "mem-loads", "duration_time"]
    reply = service.get("/v1/machines/server/selection", event=events, metric=["demo_lacking", "Demo", "Nope"])
    answer = reply.json
    assert (list(answer["lacking_events"]), list(answer["lacking_metrics"])) == (events[1:4], ["demo_lacking", "Nope"])
    assert "no_such_event is missing" in answer["lacking_metrics"]["demo_lacking"]
    assert answer["plan"] == service.get("/v1/machines/server/plan", event=["cs", "duration_time"], metric="Demo").json
    conforms(reply, "/v1/machines/{machine}/selection")


def test_only_what_a_selection_can_count_is_held_to_the_limit_of_a_plan(service):
    specs = [f"r{code:x}" for code in range(1, 102)]
    inside = service.get("/v1/machines/server/selection", event=[*specs[:100], "nope"]).json
    assert (inside["error"], bool(inside["plan"]["groups"])) == (None, True)
    outside = service.get("/v1/machines/server/selection", event=specs).json
    assert outside["plan"] is None and outside["error"].startswith("101 events and groups are past the limit of 100")


def test_a_summary_has_the_options_that_give_a_command_the_same_tables(tmp_path, table):
    first = write_files(tmp_path, {"first.json": []}) / "first.json"
    options = ["--no-builtin", "--compat-syntax", "glob", "--cpuid", "GenuineIntel-6-97-2"]
    relative = os.path.relpath(table, PROJECT)
    with serving("--root", HYBRID, "--catalog", relative, *options, env={"PMUSCAN_CATALOG": str(first)}) as service:
        summary = service.get("/v1/machines/local").json
    assert summary["options"] == ["--catalog", str(first), "--catalog", str(table), *options]
    assert summary["vendor_metrics"] is True
