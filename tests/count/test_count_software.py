"""Software events, counted by the running kernel."""

import json
import mmap
import os
import resource
import signal
import subprocess
import sys
import threading

import pytest
from support import COMMAND

import pmuscan

PAGES = 2000
TOUCH = f"""
import mmap
pages = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE)
pages[:: mmap.PAGESIZE] = bytes({PAGES})
"""


@pytest.fixture(scope="module", autouse=True)
def needs_perf_event_open():
    try:
        pmuscan.scan().count("page-faults:u").close()
    except pmuscan.CountError as error:
        if error.errno not in ("EACCES", "EPERM", "ENOSYS"):
            raise
        pytest.skip(str(error))


def touch():
    with mmap.mmap(-1, PAGES * mmap.PAGESIZE) as pages:
        pages[:: mmap.PAGESIZE] = bytes(PAGES)


def stat(*args, **options):
    words = [*COMMAND, "stat", "--json", "-e", "page-faults:u", *map(str, args)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def faults(lines):
    return sum(json.loads(line)["counts"][0]["value"] or 0 for line in lines.splitlines())


def test_a_block_counts_this_thread_and_those_that_it_starts():
    before = os.listdir("/proc/self/fd")
    counter = pmuscan.scan().count("{page-faults,task-clock}:u")
    touch()
    with counter:
        touch()
        thread = threading.Thread(target=touch)
        thread.start()
        thread.join()
    touch()
    pages, clock = counter.read().counts
    assert pages.value == pytest.approx(2 * PAGES, rel=0.1) and clock.value > 0 and clock.unit == "msec"
    assert counter.overhead().counts[0].value == 0
    counter.close()
    assert os.listdir("/proc/self/fd") == before


def test_a_command_s_children_are_counted():
    script = '"$0" -S -c "$1"; "$0" -S -c "$1"; exit 7'
    idle, busy = (stat("sh", "-c", script, sys.executable, code) for code in ("import mmap", TOUCH))
    assert faults(busy.communicate()[1]) - faults(idle.communicate()[1]) == pytest.approx(2 * PAGES, rel=0.1)
    assert busy.returncode == 7


def test_the_command_gets_its_own_limit_signals_and_descriptors(tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (30, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    look = ["sh", "-c", "ulimit -Sn; ls /proc/self/fd; grep -e SigBlk -e SigIgn /proc/self/status"]
    many = ",".join(f"software/config=2,config1={number}/u" for number in range(50))
    process = stat("-e", many, "-r", 2, "-o", tmp_path / "report", "--", *look, preexec_fn=few_files)
    assert process.communicate()[0] == subprocess.check_output(look, text=True, preexec_fn=few_files) * 2
    assert len(json.loads((tmp_path / "report").read_text())["counts"]) == 51


def test_the_command_keeps_the_c_locale():
    given = {name: value for name, value in os.environ.items() if not name.startswith(("LC_", "LANG"))}
    assert stat("sh", "-c", 'echo "[$LC_CTYPE]"', env=given).communicate()[0] == "[]\n"


def test_commands_that_cannot_run(tmp_path):
    for command, status in (("no-such-command", 127), (tmp_path, 126)):
        process = stat("--", command)
        assert "cannot run" in process.communicate()[1] and process.returncode == status


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_running_process_is_counted_until_it_ends_or_ctrl_c(is_interrupted):
    code = f"print(flush=True); input()\n{TOUCH}\nprint(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with stat("-p", target.pid, "-I", 20) as process:
            lines = process.stderr.readline()  # so it has attached
            os.write(target.stdin.fileno(), b"\n")
            target.stdout.readline()
            if is_interrupted:
                process.send_signal(signal.SIGINT)
            else:
                target.kill()
            lines += process.stderr.read()
        target.kill()
    assert faults(lines) == pytest.approx(PAGES, rel=0.1) and process.returncode == 0
