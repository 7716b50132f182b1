"""Machines, snapshots and tables that change under a running service."""

import errno
import gc
import itertools
import shutil
import weakref

import pytest
from server_support import eventually, serving
from support import ARM, DEVICES, HYBRID, VM, run, write_files, write_pmus

import pmuscan
from pmuscan.fileio.files import DiskFiles
from pmuscan.roots.root import Root
from pmuscan.server import bounds
from pmuscan.server.fleet import Fleet, Served, TableSettings
from pmuscan.views.machines import present_cpus_document

ONLINE = "sys/devices/system/cpu/online"


def event_table(code):
    return [{"EventName": "demo.event", "EventCode": code}]


class Watch:
    """A fleet whose rounds the test makes itself."""

    def __init__(self, root=None, folders=(), catalogs=()):
        self.warnings = []
        named = {"it": Served(str(root))} if root else {}
        settings = TableSettings([str(path) for path in catalogs])
        self.fleet = Fleet(named, [str(folder) for folder in folders], settings, self.warnings.append)

    @property
    def state(self):
        return self.fleet.machines["it"].state

    @property
    def machine(self):
        return self.state.scan.machine

    def rounds(self, count=1):
        for _ in range(count):
            self.fleet.refresh()
        return self

    def rounds_until(self, look):
        eventually(lambda: self.rounds() and look())

    def problems(self):
        return [(row["machine"], row["error"]) for row in self.fleet.health()["problems"]]

    def code(self):
        return self.machine.encode("cpu_core/demo.event/")[0].attr.config


@pytest.fixture
def tree(tmp_path):
    return shutil.copytree(HYBRID, tmp_path / "tree", symlinks=True)


def test_the_service_follows_pmus_and_cpus(tree):
    def pmus():
        document = service.get("/v1/machines/local/pmus").json
        return document["online_cpus"], {pmu["name"]: pmu["cpus"] for pmu in document["pmus"]}

    with serving("--root", tree, "--refresh", "0.05") as service:
        assert "error" in service.get("/v1/machines/local/encode", spec="gpu/busy/").json[0]
        write_pmus(tree, {"gpu/type": "77", "gpu/format/event": "config:0-7", "gpu/events/busy": "event=5"})
        events = eventually(lambda: service.get("/v1/machines/local/encode", spec="gpu/busy/").json[0].get("events"))
        assert (events[0]["type"], events[0]["config"]) == (77, "0x5")
        shutil.rmtree(tree / DEVICES / "gpu")
        write_files(tree, {f"{DEVICES}/cpu_atom/cpus": "\n", ONLINE: "0-3\n"})
        eventually(lambda: pmus()[0] == "0-3" and pmus()[1]["cpu_atom"] == "" and "gpu" not in pmus()[1])


def test_the_service_keeps_and_reports_a_snapshot_that_turns_bad(tmp_path):
    def summary(name):
        return service.get(f"/v1/machines/{name}").json

    file, good = tmp_path / "fleet" / "web.snapshot", pmuscan.scan(HYBRID).snapshot()
    write_files(tmp_path / "fleet", {file.name: good, "never.snapshot": "pmuscan-snapshot 1\n"})
    with serving("--no-local", "--snapshots", file.parent, "--refresh", "0.05") as service:
        unusable = service.get("/v1/machines/never/pmus")
        assert (unusable.status, unusable.json["code"], summary("never")["status"]) == (409, "unusable", "unusable")
        assert "cut short" in unusable.json["error"]
        (file.parent / "never.snapshot").unlink()
        eventually(lambda: service.get("/v1/machines/never").status == 404)

        expected = run("list", "--json", "--root", file).out
        file.write_text(good[:2000])
        eventually(lambda: "web keeps its last good state" in service.log)
        stale, health = service.get("/v1/machines/web/events"), service.get("/v1/health").json
        assert (stale.body.decode(), stale.headers["Pmuscan-Status"]) == (expected, "stale")
        assert (health["status"], [problem["machine"] for problem in health["problems"]]) == ("degraded", ["web"])
        assert str(file) in summary("web")["error"]

        file.write_text(pmuscan.scan(ARM).snapshot())
        eventually(lambda: summary("web")["arch"] == "aarch64")
        assert summary("web")["revision"] != stale.headers["Pmuscan-Revision"]
        assert service.get("/v1/health").json["status"] == "ok"


def test_an_unchanged_machine_keeps_its_scan(tree):
    watch = Watch(tree)
    first = watch.state.scan
    (tree / ONLINE).touch()
    assert watch.rounds(10).state.scan is first


def test_hotplug_shows_in_the_next_round(tree):
    watch = Watch(tree).rounds()
    write_pmus(tree, {"power/type": "99"})
    assert watch.rounds().machine.pmus["power"].type == 99
    write_files(tree, {ONLINE: "0-5"})
    assert [cpu["online"] for cpu in present_cpus_document(watch.rounds().machine)] == [True] * 6 + [False] * 2


def test_any_other_file_of_a_folder_shows_in_some_round(tree):
    watch = Watch(tree).rounds()
    write_pmus(tree, {"cpu_core/caps/max_precise": "1"})
    watch.rounds_until(lambda: watch.machine.pmus["cpu_core"].caps["max_precise"] == "1")
    write_files(tree, {"sys/kernel/tracing/events/kprobes/mine/id": "1234"})
    watch.rounds_until(lambda: watch.machine.hardware.tracefs.find("kprobes", "mine"))


def test_a_folder_that_is_gone_still_answers_in_full(tree):
    watch = Watch(tree)
    shutil.rmtree(tree)
    assert watch.rounds().state.status == "stale"
    assert watch.machine.events() == pmuscan.scan(HYBRID).events()
    assert watch.machine.encode("cpu_core/cmask=2/")[0].attr.config == 2 << 24
    shutil.copytree(VM, tree, symlinks=True)
    assert (watch.rounds().state.status, watch.machine.core_pmus) == ("ok", ())


@pytest.mark.parametrize(
    "part",
    ["", "sys", "sys/devices", "sys/bus", "proc", "proc/cpuinfo", ONLINE, f"{DEVICES}/cpu_core/format"]
    + [f"{DEVICES}/power/{name}" for name in ("type", "events")],
)
def test_a_part_that_is_moved_away_makes_the_scan_stale_until_it_is_back(tree, tmp_path, part):
    watch = Watch(tree).rounds()
    good = watch.state.scan
    (tree / part).rename(tmp_path / "away")
    watch.rounds_until(lambda: watch.state.error)
    assert (watch.state.scan, watch.state.status) == (good, "stale")
    assert str(tree) in watch.state.error
    (tmp_path / "away").rename(tree / part)
    watch.rounds_until(lambda: watch.state == (good, None))


def test_a_pmus_link_that_leads_nowhere_is_no_removed_pmu(tree):
    (tree / DEVICES / "power").rename(tree / "sys/devices/power")
    (tree / DEVICES / "power").symlink_to("../../../devices/power")
    watch = Watch(tree)
    shutil.rmtree(tree / "sys/devices/power")
    assert f"{DEVICES}/power: it is gone" in watch.rounds().state.error
    assert "power" in watch.machine.pmus
    (tree / DEVICES / "power").unlink()
    watch.rounds_until(lambda: watch.state.status == "ok")
    assert "power" not in watch.machine.pmus


def test_a_folder_whose_pmus_are_all_gone_is_stale(tree):
    watch = Watch(tree)
    shutil.rmtree(tree / DEVICES)
    (tree / DEVICES).mkdir()
    assert (watch.rounds().state.status, len(watch.machine.core_pmus)) == ("stale", 2)


def test_the_last_event_of_a_pmu_may_be_removed(tree):
    watch = Watch(tree)
    for file in (tree / DEVICES / "power/events").iterdir():
        file.unlink()
    watch.rounds_until(lambda: not watch.machine.pmus["power"].events)
    assert watch.state.status == "ok"


def during_reading(monkeypatch, path, change):
    """Runs `change` just before each time that a file is read."""
    head = DiskFiles.head

    def changed_head(files, asked, size):
        if asked == path:
            change()
        return head(files, asked, size)

    monkeypatch.setattr(DiskFiles, "head", changed_head)


def test_a_reading_that_overlaps_a_change_is_not_served(tree, monkeypatch):
    def change_two_files():
        write_pmus(tree, {"cpu_atom/caps/max_precise": "1", "cpu_core/caps/max_precise": "1"})

    watch = Watch(tree)
    first = watch.state.scan
    during_reading(monkeypatch, f"{DEVICES}/cpu_core/caps/max_precise", change_two_files)
    watch.rounds_until(lambda: watch.state.scan is not first)
    assert [pmu.caps["max_precise"] for pmu in watch.machine.core_pmus] == ["1", "1"]


def test_a_root_that_never_holds_still_keeps_its_scan(tree, monkeypatch):
    watch, numbers = Watch(tree), itertools.count(100)
    first = watch.state.scan
    during_reading(monkeypatch, f"{DEVICES}/power/type", lambda: write_pmus(tree, {"power/type": str(next(numbers))}))
    assert watch.rounds().state == (first, f"{tree}: it keeps changing while it is read")


def test_only_a_few_machines_stay_built_and_the_others_need_no_files(tree, tmp_path):
    tables = write_files(tmp_path / "tables", {"demo.json": event_table("0x11")})
    many = {f"m{number}.snapshot": pmuscan.scan(VM).snapshot() for number in range(bounds.BUILT_MACHINES)}
    watch = Watch(tree, folders=[write_files(tmp_path / "fleet", many)], catalogs=[tables])
    built, events = weakref.ref(watch.machine), watch.machine.events()
    shutil.rmtree(tree)
    shutil.rmtree(tables)
    assert all(served.state.scan.machine.pmus for served in watch.rounds().fleet.machines.values())
    gc.collect()
    assert built() is None
    assert (watch.code(), watch.machine.events()) == (0x11, events)


def test_a_tracefs_that_cannot_be_read_is_still_named_as_the_cause(tree):
    write_files(tree, {"sys/kernel/tracing/events": "no folder"})
    assert Watch(tree).machine.hardware.tracefs.problem == pmuscan.scan(tree).hardware.tracefs.problem
    assert "cannot be read" in Watch(tree).machine.hardware.tracefs.problem


def test_a_cpu_that_the_tables_know_can_be_served():
    assert Watch("cpu:sapphirerapids").rounds().machine.events() == pmuscan.scan("cpu:sapphirerapids").events()


def test_the_running_machine_is_served_without_opening_an_event(monkeypatch):
    def refuse(kernel, attr, *where):
        opened.append(attr)
        raise PermissionError(errno.EACCES, "not allowed")

    opened, live = [], Root(DiskFiles(str(HYBRID)), "this machine", live=True)
    monkeypatch.setattr("pmuscan.live.syscall.Kernel.open", refuse)
    monkeypatch.setattr("pmuscan.server.fleet.open_root", lambda *named: live)
    machine = Watch(HYBRID).machine
    assert machine.events() and machine.explain("cycles").found and machine.plan("cycles", metrics="std.ipc").groups
    assert opened == []
    pmuscan.Machine(live, []).events()
    assert opened, "a command would have asked the kernel"


def test_a_yaml_machine_follows_its_base(tmp_path):
    write_files(tmp_path, {"base.yaml": "extends: preset:intel-hybrid\n", "top.yaml": "extends: base.yaml\n"})
    watch = Watch(tmp_path / "top.yaml").rounds()
    write_files(tmp_path, {"base.yaml": "extends: preset:arm-server\n"})
    watch.rounds_until(lambda: watch.machine.arch == "aarch64")
    (tmp_path / "base.yaml").unlink()
    watch.rounds_until(lambda: watch.state.error)
    assert "base.yaml: no such file or folder" in watch.state.error
    assert watch.machine.arch == "aarch64"


def test_a_table_that_changes_breaks_and_goes(tree, tmp_path):
    tables = write_files(tmp_path / "tables", {"demo.json": event_table("0x11")})
    watch = Watch(tree, catalogs=[tables])
    write_files(tables, {"demo.json": event_table("0x2")})
    assert watch.rounds().code() == 0x2

    write_files(tables, {"demo.json": "[{"})
    write_files(tree, {ONLINE: "0-3"})
    assert (watch.rounds(3).code(), watch.state.status, watch.machine.online_cpus) == (0x2, "stale", (0, 1, 2, 3))
    assert sum("keeps its last good state" in warning for warning in watch.warnings) == 1

    write_files(tables, {"demo.json": event_table("0x33")})
    assert (watch.rounds().code(), watch.problems()) == (0x33, [])
    shutil.rmtree(tables)
    assert watch.rounds().code() == 0x33
    assert watch.problems() == [(None, f"{tables}: no such file or directory")]


def test_added_catalogs_come_and_go(tmp_path):
    watch = Watch(HYBRID)
    write_files(tmp_path, {"demo.json": event_table("0x44")})
    assert run("catalog", "add", tmp_path / "demo.json", "--name", "demo", "--root", HYBRID).status == 0
    assert watch.rounds().code() == 0x44
    assert run("catalog", "remove", "demo").status == 0
    assert watch.rounds().machine.events("demo.event") == []


def test_a_folder_tells_which_files_it_does_not_serve(tmp_path):
    snapshot = pmuscan.scan(VM).snapshot()
    names = ["a.snapshot", "b c.snapshot", "d.txt", "it.snapshot", ".e.snapshot"]
    folder = write_files(tmp_path / "fleet", dict.fromkeys(names, snapshot))
    write_files(folder, {"README": "notes", "f.1.yaml": "extends: a.snapshot\n"})
    watch = Watch(VM, folders=[folder])
    assert list(watch.fleet.machines) == ["it", "a", "f.1"]
    assert [problem.removeprefix(f"{folder}/")[:60] for _, problem in watch.problems()] == [
        "b c.snapshot is not served: a machine's name has up to 100 l",
        "d.txt is not served: its name does not end in .snapshot",
        "it.snapshot is not served: another machine is named it",
    ]
    shutil.rmtree(folder)
    assert [served.state.status for served in watch.rounds().fleet.machines.values()] == ["ok", "stale", "stale"]
    assert (None, f"{folder}: no such file or directory") in watch.problems()
