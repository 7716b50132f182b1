"""A command's status and the user's files, when streams close, signals come and paths collide."""

import os
import signal
import stat
import subprocess
import sys

import pytest
from support import COMMAND, DEVICES, PROJECT, VM, copy_tree, event, run, write_files

import pmuscan
from pmuscan.store import store_folder

FAILING = ["check", PROJECT / "testdata/field/false-pass.yaml"]


def words(*args):
    return [*COMMAND, *map(str, args)]


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (FAILING, 1),
        ([*FAILING, "--json"], 1),
        (["diff", "preset:intel-server", "preset:amd-server"], 1),
        (["encode", *["cs"] * 2000, "nosuch", "--root", VM], 1),
        (["pmus", "--root", "nosuch"], 2),
        (["pmus", "--root", VM], 0),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_closed_pipe_leaves_the_status_as_it_is(args, status):
    reading, writing = os.pipe()
    os.close(reading)
    assert subprocess.run(words(*args), stdout=writing, stderr=writing).returncode == status
    os.close(writing)


@pytest.mark.parametrize(
    ("redirection", "spec", "status", "error"),
    [
        (">&-", "cs", 0, ""),
        (">&- 2>&- <&-", "nosuch", 1, ""),
        ("2>&-", "nosuch", 1, ""),
        ("2>/dev/full", "nosuch", 1, ""),
        ("<&-", "-", 2, "pmuscan: error: standard input: is closed\n"),
        (">/dev/full", "cs", 2, "pmuscan: error: standard output: no space left on device\n"),
    ],
)
def test_closed_and_full_streams(redirection, spec, status, error):
    script = ["sh", "-c", f'"$@" {redirection}', "sh", *words("encode", spec, "--root", VM)]
    done = subprocess.run(script, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", error)


def test_comments_on_standard_input():
    lines = b"# what we count\ncs  # switches\n  #cycles\nsoftware/config=1,name='take #2'/ # named\n"
    result = run("encode", "-", "--root", VM, "--json", stdin=lines)
    assert [row["spec"] for row in result.json] == ["cs", "software/config=1,name='take #2'/"]
    assert "holds no spec" in run("encode", "-", "--root", VM, stdin=b"# none\n").err


@pytest.mark.parametrize("command", [["list"], ["encode", "cs"], ["meta", "write", "-o", "-"], FAILING])
def test_a_second_root_is_refused(command):
    result = run(*command, "--root", VM, "--root=preset:amd-server")
    assert result.status == 2 and "--root: is given twice" in result.err


def test_options_and_arguments_mix_with_one_root():
    assert run("encode", "cs", "--root", VM, "faults").status == 0


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "snapshot --root m.yaml -o m.yaml --force",
        "snapshot --root m.yaml -o base.snapshot --force",
        "snapshot --root m.yaml -o link --force",
        "snapshot --root m.yaml --catalog tables -o tables/t.json --force",
        f"snapshot --root tree -o tree/{DEVICES}/msr/type --force",
        "meta write --root m.yaml -o ./m.yaml --force",
        "meta inject perf.data --root m.yaml -o m.yaml --force",
        "tree --root tree -o tree --force",
        "tree --root tree/sys -o tree --force",
        "tree --root tree/proc/kept.yaml -o tree --force",
        "check c.yaml --junit c.yaml",
        "check c.yaml --junit base.snapshot",
        "check c.yaml --junit tables/t.json",
    ],
)
def test_no_output_replaces_an_input(tmp_path, monkeypatch, line):
    monkeypatch.chdir(work := copy_tree(VM, tmp_path / "work/tree").parent)
    files = {"m.yaml": "extends: base.snapshot", "base.snapshot": pmuscan.scan(VM).snapshot()}
    files |= {"tables/t.json": [event("a")], "c.yaml": "{machines: m.yaml, catalogs: tables, checks: [events: cs]}"}
    write_files(work, files | {"tree/proc/kept.yaml": "cpus: 0-1"})
    os.symlink("m.yaml", "link")
    run("meta", "write", "--root", "m.yaml", "-o", "perf.data")
    before = contents(work)
    result = run(*line.split())
    assert result.status == 2 and "input" in result.err and contents(work) == before


def test_no_output_replaces_an_added_catalog(tmp_path):
    run("catalog", "add", write_files(tmp_path, {"t.json": [event("a")]}) / "t.json", "--root", "preset:amd-server")
    result = run("snapshot", "--root", VM, "-o", os.path.join(store_folder(), "t.json"), "--force")
    assert result.status == 2 and "input" in result.err and run("catalog", "list").status == 0


def test_an_output_may_stand_beside_the_inputs(tmp_path):
    root = write_files(copy_tree(VM, tmp_path / "m"), {"saved": "old", "t.json": [event("a")]})
    assert run("snapshot", "--root", root, "--catalog", root, "-o", root / "saved", "--force").status == 0


@pytest.mark.parametrize("file", ["sys/main.c", "proc/main.c", "sys"])
def test_force_replaces_only_a_machine_tree(tmp_path, file):
    project = write_files(tmp_path / "project", {file: "mine"})
    result = run("tree", "--root", VM, "-o", project, "--force")
    assert result.status == 2 and "is not a machine tree" in result.err
    assert contents(project) == {project / file: b"mine"}


@pytest.mark.parametrize("command", [["snapshot"], ["meta", "write"]])
def test_force_keeps_the_mode_and_follows_the_link(tmp_path, command):
    target = write_files(tmp_path, {"store/real": "old"}) / "store/real"
    target.chmod(0o640)
    (tmp_path / "link").symlink_to("store/real")
    assert run(*command, "--root", VM, "-o", tmp_path / "link", "--force").status == 0
    assert (tmp_path / "link").is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640
    assert target.read_bytes().startswith((b"pmuscan-snapshot", b"PERFILE2"))


# The command, which sends itself a signal when it first calls a function of `os`.
INTERRUPTED = """\
import os, sys
from pmuscan.__main__ import start
name, number = sys.argv.pop(1), int(sys.argv.pop(1))
real = getattr(os, name)
def interrupting(*args):
    setattr(os, name, real)
    os.kill(os.getpid(), number)
    return real(*args)
setattr(os, name, interrupting)
sys.exit(start())
"""


def interrupted(call, number, *args):
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, call, *map(str, (int(number), *args))], capture_output=True
    )
    assert (done.returncode, done.stderr) == (-number, b"")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(("command", "call"), [("snapshot", "replace"), ("tree", "symlink")])
def test_a_signal_leaves_no_part_files(tmp_path, command, call, number):
    (folder := tmp_path / "out").mkdir()
    interrupted(call, number, command, "--root", VM, "-o", folder / "m")
    assert os.listdir(folder) == []


def test_a_signal_does_not_leave_half_a_tree(tmp_path):
    pmuscan.scan("preset:amd-server").write_tree(tmp_path / "t")
    interrupted("rename", signal.SIGTERM, "tree", "--root", VM, "-o", tmp_path / "t", "--force")
    assert sorted(os.listdir(tmp_path / "t")) == ["proc", "sys"]
    assert pmuscan.scan(tmp_path / "t").snapshot() == pmuscan.scan(VM).snapshot()


@pytest.mark.parametrize("inside", [".", "new"])
def test_a_killed_tree_can_be_retried(tmp_path, inside):
    (folder := tmp_path / "out").mkdir()
    interrupted("symlink", signal.SIGKILL, "tree", "--root", VM, "-o", folder / inside)
    assert len(list(folder.glob(".*.part"))) == 1
    assert run("tree", "--root", VM, "-o", folder / inside).status == 0
    assert not list(folder.glob(".*.part")) and "msr" in pmuscan.scan(folder / inside).pmus
