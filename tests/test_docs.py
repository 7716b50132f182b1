import json
import mmap
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, PROJECT, run, write_files

import pmuscan

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (PROJECT / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_guides_commands_run(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join(blocks("docs/ci.md", "sh"))
    done = subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "14 passed, 0 failed" in done.stdout and "2 passed" in done.stdout
    assert 'failures="0"' in (tmp_path / "pmu-checks.xml").read_text()


def test_the_readmes_transcript_is_true(monkeypatch):
    monkeypatch.chdir(PROJECT)
    monkeypatch.setenv("COLUMNS", "80")
    command, _, output = blocks("README.md", "console")[0].partition("\n")
    assert run(*shlex.split(command)[2:]).out == output


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_python_examples_run(page):
    (code,) = blocks(page, "python")
    done = subprocess.run([sys.executable, "-c", code], cwd=PROJECT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_yaml_machines_load(tmp_path):
    files = write_files(tmp_path, {f"{n}.yaml": text for n, text in enumerate(blocks("docs/machines.md", "yaml"))})
    assert len(pmuscan.scan(files / "0.yaml").encode("reads")) == 8
    assert pmuscan.scan(files / "1.yaml").pmus["cpu_atom"].cpus == ()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_c_program_counts_only_its_phase(tmp_path):
    if not shutil.which("gcc") or run("doctor", "page-faults:u").status:
        pytest.skip("it needs gcc and perf_event_open")
    (source,), (script,) = blocks("docs/targets.md", "c"), blocks("docs/targets.md", "sh")
    subprocess.run(["gcc", "-x", "c", "-o", tmp_path / "app", "-"], input=source, text=True, check=True)
    script = script.replace("pmuscan stat", f"{shlex.join(COMMAND)} stat --json -o -")
    report = json.loads(subprocess.check_output(["sh", "-e", "-c", script], cwd=tmp_path))
    assert 0 < report["counts"][0]["value"] <= (8 << 20) // mmap.PAGESIZE + 10  # huge pages make it fewer
