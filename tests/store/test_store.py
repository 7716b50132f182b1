import functools
import http.server
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from support import ARM, HYBRID, PROJECT, SERVER, configs, event, run, write_files

import pmuscan
from pmuscan import catalogs
from pmuscan.store import editing, store_folder

ARCH = "tools/perf/pmu-events/arch"
LINUX = {
    "Makefile": "VERSION = 9\nPATCHLEVEL = 1\nSUBLEVEL = 0\nEXTRAVERSION = -rc2\n",
    "Documentation/binding.yaml": "not: a table",
    f"{ARCH}/x86/mapfile.csv": "Family-model,Version,Filename,EventType\nGenuineIntel-6-8F,v1,spr,core\n",
    f"{ARCH}/x86/spr/cache.json": [event("mine", "0x77", BriefDescription="Own words")],
}
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def has_mine(root=SERVER, **options):
    return [info.description for info in pmuscan.scan(root, **options).events("mine*")] == ["Own words"]


def stored():
    return {str(path): path.read_bytes() for path in Path(store_folder()).rglob("*.json")}


def archive(path, members, mode="w:gz"):
    with tarfile.open(path, mode) as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            data = (
                b""
                if isinstance(content, Path)
                else (content if isinstance(content, str) else json.dumps(content)).encode()
            )
            if isinstance(content, Path):
                info.type, info.linkname = tarfile.SYMTYPE, str(content)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


def repository(folder, files):
    write_files(folder, files)
    for command in ("init -q", "add -A", "commit -q -m tables", "tag v9.1", "config uploadpack.allowFilter true"):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *command.split()], cwd=folder, check=True
        )
    return f"file://{folder}"


@pytest.fixture
def web(tmp_path, monkeypatch):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

        def do_GET(self):
            if self.path != "/cut.json":
                return super().do_GET()
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()
            self.wfile.write(b"[]")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_add_list_use_and_remove(tmp_path):
    checkout = write_files(tmp_path / "linux", LINUX)
    assert run("catalog", "add", checkout).status == 0
    shutil.rmtree(checkout)
    (row,) = run("catalog", "list", "--json").json
    assert (row["name"], row["origin"], row["version"], row["events"]) == ("linux", str(checkout), "Linux 9.1.0-rc2", 1)
    assert has_mine() and not has_mine(HYBRID)
    assert not has_mine(builtin=False) and not has_mine(user_catalogs=False)
    assert not any("binding" in path for path in stored())
    assert run("catalog", "remove", "linux").status == 0
    assert not has_mine() and os.listdir(store_folder()) == [".lock"]
    assert run("catalog", "remove", "linux").status == 2


def test_a_makefile_that_cannot_be_read_costs_only_the_version(tmp_path):
    checkout = write_files(tmp_path / "linux", LINUX)
    (checkout / "Makefile").unlink()
    (checkout / "Makefile").mkdir()
    assert run("catalog", "add", checkout, "--json").json["version"].startswith("sha256")


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz", "w:bz2"])
def test_a_kernel_tarball(tmp_path, mode):
    members = {f"linux-9.1/{name}": content for name, content in LINUX.items()}
    members[f"linux-9.1/{ARCH}/x86/spr/link.json"] = Path("../spr/cache.json")
    path, seen = archive(tmp_path / "linux-9.1.tar", members, mode), []
    assert has_mine(catalogs=path)
    added = catalogs.add(path, progress=lambda done, total: seen.append((done, total)))
    assert (added.name, added.version, seen[-1]) == ("linux-9.1", "Linux 9.1.0-rc2", (path.stat().st_size,) * 2)
    assert has_mine()


@pytest.mark.parametrize(
    "member", [{"../out.json": []}, {"/tmp/out.json": []}, {"a/../../out.json": []}, {"a.json": Path("../../out.json")}]
)
def test_no_member_lands_outside_the_store(tmp_path, member):
    result = run(
        "catalog",
        "add",
        archive(
            tmp_path / "t.tgz",
            LINUX | {f"{ARCH}/x86/spr/" * (name == "a.json") + name: v for name, v in member.items()},
        ),
    )
    assert result.status == 2 and ("outside" in result.err or "no table inside" in result.err)
    assert not list(tmp_path.rglob("out.json")) and catalogs.added() == []


@pytest.mark.parametrize(("mode", "keep"), [("w:gz", -9), ("w:xz", 100), ("w", 4096)])
def test_a_cut_archive_is_refused(tmp_path, mode, keep):
    path = archive(tmp_path / "t.tar", LINUX, mode)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(pmuscan.CatalogError, match="not a whole tar archive"):
        catalogs.add(path)


def test_a_table_with_no_mapfile_is_bound_to_a_cpu(tmp_path):
    entries = [
        event("mine", BriefDescription="Own words"),
        {"EventName": "mesh", "EventidCode": "1", "Unit": "arm_cmn", "Compat": "434*"},
    ]
    table = write_files(tmp_path, {"t.json": entries}) / "t.json"
    assert run("catalog", "add", table, "--root", SERVER, "--json").json["cpuids"] == ["GenuineIntel-6-8F-8"]
    assert has_mine() and not has_mine(cpuid="GenuineIntel-6-8F-7") and not has_mine(ARM)
    assert len(pmuscan.scan(ARM).events("mesh*")) == 1
    assert catalogs.add(table, machine=pmuscan.scan(ARM)).name == "t-2"
    assert list(configs(pmuscan.scan(ARM), "mine")) == ["armv8_cortex_a55"] and has_mine()
    with pytest.raises(pmuscan.CatalogError, match="--cpuid"):
        catalogs.add(table, machine=pmuscan.scan({"cpus": "0-1"}))


def test_later_catalogs_win_and_the_same_source_replaces_itself(tmp_path):
    server = pmuscan.scan(SERVER)
    for name, code in (("a", "1"), ("b", "2"), ("a", "3")):
        catalogs.add(write_files(tmp_path, {f"{name}.json": [event("mine", code)]}) / f"{name}.json", machine=server)
        assert configs(pmuscan.scan(SERVER), "mine") == {"cpu": int(code)}
    assert [added.name for added in catalogs.added()] == ["b", "a"]
    assert configs(pmuscan.scan(SERVER, catalogs=tmp_path / "b.json"), "mine") == {"cpu": 2}


def test_a_failed_or_interrupted_add_leaves_the_old_state(tmp_path, monkeypatch):
    checkout = write_files(tmp_path / "linux", LINUX)
    catalogs.add(checkout)
    before = stored()
    write_files(checkout, {f"{ARCH}/x86/spr/cache.json": [event("mine", "zz")]})
    assert run("catalog", "add", checkout).status == 2
    write_files(checkout, {f"{ARCH}/x86/spr/cache.json": [event("other")]})

    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(editing, "atomic_file", interrupt)
    assert run("catalog", "add", checkout).status == 130
    assert stored() == before and has_mine()


def test_urls(tmp_path, web):
    archive(tmp_path / "linux.tar.gz", LINUX)
    write_files(tmp_path, {"one.json": [event("one")], "page.html": "<html>"})
    assert catalogs.add(f"{web}/linux.tar.gz").origin == f"{web}/linux.tar.gz"
    assert run("catalog", "add", f"{web}/one.json", "--root", SERVER).status == 0
    assert has_mine() and configs(pmuscan.scan(SERVER), "one") == {"cpu": 1}
    for name, cause in (("absent.json", "404"), ("cut.json", "2 of 1000 bytes"), ("page.html", "a web page")):
        with pytest.raises(pmuscan.CatalogError, match=cause):
            catalogs.add(f"{web}/{name}")


@needs_git
def test_fetch_takes_only_the_tables_of_a_repository(tmp_path):
    url = repository(tmp_path / "upstream", LINUX)
    row = run("catalog", "fetch", "--url", url, "--ref", "v9.1", "--json").json
    assert (row["name"], row["origin"]) == ("linux", url) and row["version"].startswith("Linux 9.1.0-rc2 ")
    assert has_mine() and len(stored()) == 2
    assert run("catalog", "fetch", "--url", url, "--ref", "v0").status == 2


@needs_git
def test_a_repositorys_link_cannot_bring_in_another_file(tmp_path):
    write_files(tmp_path, {"secret.json": [event("secret")], "repo/t.json": [event("a")]})
    (tmp_path / "repo/link.json").symlink_to(tmp_path / "secret.json")
    with pytest.raises(pmuscan.CatalogError, match="leads out of the repository"):
        catalogs.add(repository(tmp_path / "repo", {}))


def test_the_installed_perf(tmp_path, monkeypatch):
    row = {
        "Unit": "cpu",
        "Topic": "t",
        "EventName": "mine",
        "BriefDescription": "Own words",
        "Encoding": "cpu/event=7/",
    }
    script = f"""#!/bin/sh
[ $1 = --version ] && echo perf version 9.1 && exit
[ $OLD ] && exit 129
echo '{json.dumps([row])}'
"""
    (write_files(tmp_path, {"bin/perf": script}) / "bin/perf").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert run("catalog", "add", "perf", "--root", SERVER, "--json").json["version"] == "perf 9.1"
    assert has_mine() and not has_mine(cpuid="GenuineIntel-6-55-4")
    monkeypatch.setenv("OLD", "1")
    assert "newer than 6.1" in run("catalog", "add", "perf").err
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install perf" in run("catalog", "add", "perf").err


@pytest.mark.parametrize(("text", "cause"), [("{", "is damaged"), ('{"format": 2}', "newer pmuscan")])
def test_an_unreadable_manifest_is_named_and_can_be_removed(tmp_path, text, cause):
    catalogs.add(write_files(tmp_path / "linux", LINUX))
    write_files(store_folder(), {"linux.json": text})
    result = run("list", "--root", SERVER)
    assert result.status == 2 and cause in result.err and "catalog remove linux" in result.err
    catalogs.remove("linux")
    assert run("list", "--root", SERVER).status == 0


def test_a_store_of_format_1_opens(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(PROJECT / "testdata/formats/store-1"))
    assert has_mine() and configs(pmuscan.scan(SERVER), "loose") == {"cpu": 5}


@pytest.mark.parametrize(
    "broken",
    [
        {"arm64/n1/a.json": '[{"EventName": "a",}]'},
        {"arm64/n1/a.json": [event("a", "zz")]},
        {"arm64/mapfile.csv": "one column"},
        {"x86/skx/a.json": [event("a", "zz")]},
    ],
)
def test_a_broken_table_is_refused_only_for_the_machine_that_needs_it(tmp_path, broken):
    others = {"arm64/mapfile.csv": "0x00000000410fd050,v1,n1,core", "arm64/n1/a.json": [event("a")]}
    others["x86/mapfile.csv"] = "GenuineIntel-6-8F,v1,spr,core\nGenuineIntel-6-55,v1,skx,core"
    tree = write_files(tmp_path / "linux", LINUX | {f"{ARCH}/{name}": text for name, text in (others | broken).items()})
    (name,) = broken
    assert run("explain", "absent", "--root", SERVER, "--catalog", tree).status == 1
    its_own = ("--root", ARM) if "arm64" in name else ("--root", SERVER, "--cpuid", "GenuineIntel-6-55-4")
    refused = run("catalog", "add", tree, *its_own)
    assert refused.status == 2 and name in refused.err and catalogs.added() == []
    result = run("catalog", "add", tree, "--root", SERVER)
    assert result.status == 0 and name in result.err and "left out" in result.err
    assert has_mine() and name in catalogs.added()[0].warnings[0]
    assert run("list", *its_own).status == 0


def test_files_that_are_no_tables_are_passed_over_and_not_stored(tmp_path):
    strangers = {"package.json": {"name": "x"}, "tsconfig.json": "// note\n{}", "soc.yaml": "cpus: 0-3", "0.json": ""}
    strangers |= {"metrics.json": {"Metrics": [{"MetricName": "m"}]}, "bits.json": {"Events": [{"BitName": "b"}]}}
    tables = {"t.json": [event("mine", BriefDescription="Own words"), {"ArchStdEvent": "L1D_CACHE"}]}
    folder = write_files(tmp_path / "project", strangers | tables)
    for words in (("list", "mine", "--catalog"), ("catalog", "add")):
        result = run(*words, folder, "--root", SERVER)
        assert result.status == 0 and all(f"{name}: passed over" in result.err for name in strangers)
    assert has_mine() and {Path(path).name for path in stored()} == {"project.json", "t.json"}
    assert run("list", "mine", "--root", SERVER).err == ""
    write_files(folder, {"cut.json": '[{"EventName": "a", '})
    assert run("catalog", "add", folder, "--root", SERVER).status == 2


def test_binding_to_what_is_no_cpu_id_warns(tmp_path):
    table = write_files(tmp_path, {"t.json": [event("mine")]}) / "t.json"
    assert "no known CPU id" in run("catalog", "add", table, "--root", SERVER, "--cpuid", "skylake").err
