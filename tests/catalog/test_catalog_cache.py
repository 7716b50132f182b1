import os
import subprocess
from pathlib import Path

import pytest
from support import COMMAND, SERVER, configs, event, run, write_files

import pmuscan
from pmuscan.catalog import table


@pytest.fixture
def tree(tmp_path):
    files = {"mapfile.csv": "GenuineIntel-6-8F,v1,spr,core", "std.json": [event("STD", "0x5")]}
    files["spr/a.json"] = [event("mine", "0x1", BriefDescription="é"), {"ArchStdEvent": "STD"}]
    files["spr/m.json"] = [{"MetricName": "m", "MetricExpr": "mine"}]
    return write_files(tmp_path / "x86", files)


def answers(tree):
    return [run(command, "--root", SERVER, "--catalog", tree, "--json") for command in ("list", "metrics")]


def cached():
    return sorted(Path(table.cache_folder()).iterdir())


def test_a_warm_run_compiles_nothing_and_answers_the_same(tree, monkeypatch):
    cold, files = answers(tree), cached()
    monkeypatch.setattr(table.Table, "_compile", lambda *args: pytest.fail("compiled again"))
    assert answers(tree) == cold and cached() == files


@pytest.mark.parametrize(("file", "name", "old"), [("spr/a.json", "mine", "0x1"), ("std.json", "std", "0x5")])
def test_an_edit_is_noticed_even_with_the_same_size_and_time(tree, file, name, old):
    answers(tree)
    status = (tree / file).stat()
    (tree / file).write_text((tree / file).read_text().replace(old, "0x9"))
    os.utime(tree / file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert configs(pmuscan.scan(SERVER, catalogs=tree), name) == {"cpu": 9}


def test_an_added_or_removed_file_is_noticed(tree):
    answers(tree)
    write_files(tree, {"spr/b.json": [event("more", "2")]})
    assert configs(pmuscan.scan(SERVER, catalogs=tree), "more") == {"cpu": 2}
    (tree / "spr/a.json").unlink()
    assert pmuscan.scan(SERVER, catalogs=tree).events("mine*") == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b"event=1", b"event=3"),
        lambda data: data.replace(b"pmuscan-cache 1", b"pmuscan-cache 9"),
        lambda data: b"cos\nsystem\n(S'touch ran'\ntR.",
    ],
    ids=["empty", "cut", "one-bit", "foreign", "pickle"],
)
def test_a_damaged_cache_is_rebuilt_and_runs_no_code(tree, tmp_path, monkeypatch, damage):
    monkeypatch.chdir(tmp_path)
    wanted = answers(tree)
    (file,) = cached()
    good = file.read_bytes()
    assert damage(good) != good
    file.write_bytes(damage(good))
    assert answers(tree) == wanted and file.read_bytes() == good and not (tmp_path / "ran").exists()


def test_another_version_does_not_use_this_ones_cache(tree, monkeypatch):
    answers(tree)
    monkeypatch.setattr(table, "__version__", "99")
    answers(tree)
    assert len(cached()) == 2


def test_a_cache_that_cannot_be_used_is_bypassed(tree, tmp_path, monkeypatch):
    wanted = answers(tree)
    (file,) = cached()
    file.unlink()
    os.mkfifo(file)
    assert answers(tree) == wanted
    # Not even root can write below a file.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tree / "std.json"))
    assert answers(tree) == wanted


def test_parallel_first_runs(tree):
    command = [*COMMAND, "list", "--json", "--root", SERVER, "--catalog", tree]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) for _ in range(6)]
    assert {process.communicate()[0] for process in runs} == {answers(tree)[0].out}
    assert len(cached()) == 1


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 3), ("MOST_BYTES", 2000)])
def test_the_cache_does_not_grow_without_bound(tree, monkeypatch, limit, value):
    monkeypatch.setattr(table, limit, value)
    for code in range(20):
        write_files(tree, {"spr/b.json": [event("more", str(code))]})
        assert configs(pmuscan.scan(SERVER, catalogs=tree), "more") == {"cpu": code}
    assert 0 < len(cached()) <= 5


def test_sysfs_is_never_cached(tree, tmp_path):
    root = tmp_path / "m"
    pmuscan.scan(SERVER).write_tree(root)
    assert configs(pmuscan.scan(root, catalogs=tree), "mine") == {"cpu": 1}
    write_files(root, {"sys/devices/cpu/format/event": "config:8-15"})
    assert configs(pmuscan.scan(root, catalogs=tree), "mine") == {"cpu": 0x100}
