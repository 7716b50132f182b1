"""Software events, counted by the running kernel."""

import json
import mmap
import os
import re
import resource
import signal
import subprocess
import sys
import textwrap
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


def run_python(code):
    """In a process of its own, as it forks or signals itself. It prints JSON."""
    start = f"import json, os, sys, time, pmuscan\ndef touch(*_):\n{textwrap.indent(TOUCH, '    ')}\n"
    done = subprocess.run([sys.executable, "-c", start + textwrap.dedent(code)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_child_that_leaves_the_block_does_not_end_it_for_its_parent():
    before, after = run_python("""
        counter = pmuscan.scan().count("page-faults:u")
        with counter:
            if not os.fork():
                sys.exit()
            os.wait()
            before = counter.read().value("page-faults:u")
            touch()
        print([before, counter.read().value("page-faults:u")])
    """)
    assert PAGES <= after - before < 1.5 * PAGES


def test_a_decorated_function_in_a_pool_is_refused_unless_the_parent_s_block_holds_it():
    refusal, faults = run_python("""
        import multiprocessing
        counter = pmuscan.scan().count("page-faults:u")
        touch = counter(touch)
        with multiprocessing.get_context("fork").Pool(4) as pool:
            try:
                pool.map(touch, range(8))
            except pmuscan.CountError as error:
                refusal = str(error)
            with counter:
                pool.map(touch, range(8))
        print(json.dumps([refusal, counter.read().value("page-faults:u")]))
    """)
    assert "forked process" in refusal and 8 * PAGES <= faults < 9 * PAGES


def test_a_decorated_function_on_four_threads_loses_nothing():
    faults = run_python("""
        import concurrent.futures, mmap
        sys.setswitchinterval(1e-6)
        counter = pmuscan.scan().count("page-faults:u", pids=[os.getpid()])
        @counter
        def little(_):
            mmap.mmap(-1, 10 * mmap.PAGESIZE)[:: mmap.PAGESIZE] = bytes(10)
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: [little(at) for at in range(5000)], range(4)))
        print(counter.read().value("page-faults:u"))
    """)
    assert 200_000 <= faults < 202_000


def test_a_real_ctrl_c_in_a_loop_of_blocks_leaves_the_next_block_right():
    counts = run_python("""
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        counter, counts = pmuscan.scan().count("page-faults:u"), []
        for nth in range(40):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.001 + nth * 3e-6)
                while True:
                    with counter:
                        pass
            except KeyboardInterrupt as interrupt:
                kept = interrupt
            counter.interval()
            touch()
            with counter:
                touch()
            touch()
            counts.append(counter.interval().value("page-faults:u"))
        print(counts)
    """)
    assert counts == pytest.approx([PAGES] * 40, rel=0.05)


@pytest.mark.parametrize(("pool", "named"), [("pool.ThreadPool", "thread"), ("get_context('fork').Pool", "process")])
def test_work_by_a_pool_that_began_earlier_is_warned_of(pool, named):
    idle, busy = run_python(f"""
        import multiprocessing, multiprocessing.pool
        with multiprocessing.{pool}(1) as pool:
            pool.map(touch, [0])
            counter = pmuscan.scan().count("page-faults:u")
            with counter:
                time.sleep(0.2)
            idle = counter.interval().warnings
            with counter:
                pool.map(touch, range(20))
            print(json.dumps([idle, counter.interval().warnings]))
    """)
    assert not idle and re.search(rf"{named} \d+ \(.+\).* is not counted.*pids=", busy[0])


def test_a_child_s_user_time_is_spread_over_its_intervals():
    spin = "import os\nwhile os.times().user < 0.6: sum(range(99999))"
    process = stat("-e", "user_time", "-I", 50, "--", "sh", "-c", '"$0" -S -c "$1"; true', sys.executable, spin)
    times = [json.loads(line)["counts"][1]["value"] / 1e9 for line in process.communicate()[1].splitlines()]
    assert sum(times) == pytest.approx(0.6, abs=0.1) and max(times) < 0.3


def test_a_program_marks_its_phase_through_a_fifo(tmp_path):
    for name in ("ctl", "ack"):
        os.mkfifo(tmp_path / name)
    ask = "open('ctl', 'w').write('{}\\n'); open('ack', 'rb', 0).read(5)"
    code = "\n".join([TOUCH, ask.format("enable"), TOUCH, ask.format("disable"), TOUCH])
    process = stat("-D", -1, "--control", "fifo:ctl,ack", "--", sys.executable, "-c", code, cwd=tmp_path)
    assert faults(process.communicate()[1]) == pytest.approx(PAGES, rel=0.1)
