"""`pmuscan export`: its series on a scripted kernel, and the command beside a real Prometheus on loopback."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from scripted_kernel import ScriptedKernel
from support import COMMAND, HYBRID, PROJECT, VM, copy_tree, run, running_on, write_files

from pmuscan.count.exporter import Exporter
from pmuscan.count.request import Request

DOCS = (PROJECT / "docs/export.md").read_text()


@contextlib.contextmanager
def exporting(kernel, *specs, **settings):
    with running_on(kernel):
        exporter = Exporter(kernel.machine.metric_index, Request(specs, cpus="all", assume_live=True, **settings))
        with exporter.counter:
            yield exporter
        exporter.counter.close()


def series(exporter, name, *labels):
    """Through the text that a scrape gets."""
    families = text_string_to_metric_families(generate_latest(exporter).decode())
    rows = [(tuple(map(row.labels.get, labels)), row.value) for f in families for row in f.samples if row.name == name]
    assert len(dict(rows)) == len(rows)
    return dict(rows)


def test_counts_are_read_at_each_scrape_and_metrics_over_the_last_whole_interval():
    kernel = ScriptedKernel(HYBRID, counters=8)
    with exporting(kernel, "cycles,cycles", metrics=["std.ipc"]) as exporter:
        kernel.pass_time(10)
        assert series(exporter, "pmuscan_event_total", "pmu") == {("cpu_core",): 40_000, ("cpu_atom",): 40_000}
        assert series(exporter, "pmuscan_metric") == {}
        exporter.end_interval()
        kernel.rate = lambda attr, cpu: 3000 if attr.config & 0xFF in (1, 0xC0) else 1000
        kernel.pass_time(10)
        assert set(series(exporter, "pmuscan_metric", "metric", "pmu").values()) == {1}
        exporter.end_interval()
        assert series(exporter, "pmuscan_metric", "metric", "pmu")["std.ipc", "cpu_core"] == 3
        assert series(exporter, "pmuscan_event_total", "event", "pmu")["cycles", "cpu_core"] == 80_000


def test_a_multiplexed_count_never_falls():
    kernel, totals = ScriptedKernel(HYBRID, counters=1), []
    with exporting(kernel, "cpu_core/branch-misses/,cpu_core/cache-misses/") as exporter:
        kernel.pass_time(8)
        kernel.rate = lambda attr, cpu: 0  # so its estimate swings with each turn
        for _ in range(12):
            totals.append(series(exporter, "pmuscan_event_total", "event")["cpu_core/cache-misses/",])
            kernel.pass_time(1)
        exporter.end_interval()
        assert set(series(exporter, "pmuscan_event_running_ratio", "event").values()) == {0.5}
    assert totals == sorted(totals) and totals[0] == 32_000


def test_what_is_missing_is_left_out_and_warned_of_once():
    kernel = ScriptedKernel(HYBRID)
    kernel.lack("instructions")
    with exporting(kernel, "instructions,page-faults", metrics=["std.ipc"]) as exporter:
        kernel.pass_time(5)
        assert {"instructions", "std.ipc"} <= {line.split(" is left out")[0] for line in exporter.end_interval()}
        kernel.pass_time(5)
        assert not exporter.end_interval() and not series(exporter, "pmuscan_metric")
        for name in ("pmuscan_event_total", "pmuscan_event_running_ratio"):
            assert list(series(exporter, name, "event", "pmu")) == [("page-faults", "software")]


@pytest.mark.parametrize(("root", "has_metrics"), [(HYBRID, True), (VM, False)])
def test_the_default_selection(root, has_metrics):
    kernel = ScriptedKernel(root, counters=20)
    with exporting(kernel) as exporter:
        kernel.pass_time(20)
        exporter.end_interval()
        events = {event for event, _ in series(exporter, "pmuscan_event_total", "event", "pmu")}
        assert {"cpu-clock", "page-faults"} <= events and ("cycles" in events) == has_metrics
        assert (("std.ipc", "cpu_core") in series(exporter, "pmuscan_metric", "metric", "pmu")) == has_metrics
        assert set(series(exporter, "pmuscan_pmu_info", "pmu")) == {(name,) for name in kernel.machine.pmus}


def test_a_snapshot_event_is_a_gauge(tmp_path):
    files = {"type": "77", "cpumask": "0", "events/level": "config=1", "events/level.snapshot": "1"}
    kernel = ScriptedKernel(copy_tree(VM, tmp_path / "m", {f"box/{name}": text for name, text in files.items()}))
    with exporting(kernel, "box/level/") as exporter:
        kernel.pass_time(2)
        assert series(exporter, "pmuscan_metric", "metric") == {("box/level/",): 2000}
        assert not series(exporter, "pmuscan_event_total")


def test_cgroups_come_and_go_and_their_names_stay_text(tmp_path):
    root = write_files(copy_tree(VM, tmp_path / "m"), {"sys/fs/cgroup/cgroup.controllers": "pids"})
    names = {'job"\\} 1\n#': 'job"\\} 1\n#', os.fsdecode(b"job\xff"): "job\\xff"}
    kernel = ScriptedKernel(root, cgroups=dict.fromkeys(names, (0,)))
    with exporting(kernel, "page-faults", cgroups=["^job"]) as exporter:
        files = len(os.listdir("/proc/self/fd"))
        for name, label in names.items():
            (root / "sys/fs/cgroup" / name).mkdir()
            exporter.end_interval()
            kernel.pass_time(3)
            assert series(exporter, "pmuscan_event_total", "place") == {(label,): 3000}
            (root / "sys/fs/cgroup" / name).rmdir()
        for _ in range(2):
            exporter.end_interval()
        assert not series(exporter, "pmuscan_event_total") and not series(exporter, "pmuscan_event_running_ratio")
        assert not kernel.files and len(os.listdir("/proc/self/fd")) == files


def test_another_root_is_refused():
    result = run("export", "--root", HYBRID, "--port", "0")
    assert result.status == 2 and "--assume-live" in result.err


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as answer:
        return answer.read().decode()


def eventually(attempt):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if found := attempt():
                return found
        time.sleep(0.2)
    pytest.fail("it never came")


@contextlib.contextmanager
def process(*command, **settings):
    with subprocess.Popen([*map(str, command)], text=True, **settings) as running:
        try:
            yield running
        finally:
            running.terminate()


@pytest.fixture
def exporter_url():
    if run("stat", "-a", "-e", "cpu-clock", "true").status:
        pytest.skip("it needs the right to count whole CPUs")
    with process(*COMMAND, "export", "--port", 0, "-I", 100, "--json", stdout=subprocess.PIPE) as exporter:
        yield json.loads(exporter.stdout.readline())["url"]
    assert exporter.returncode == 0


def test_it_listens_on_loopback_and_says_when_the_port_is_taken(exporter_url):
    address = urllib.parse.urlsplit(exporter_url)
    assert address.hostname == "127.0.0.1" and 'pmuscan_event_total{event="cpu-clock"' in fetch(exporter_url)
    result = run("export", "-e", "cpu-clock", "--port", address.port)
    assert result.status == 2 and f"port {address.port}: address already in use" in result.err


needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="it needs Debian's prometheus")


@needs_prometheus
def test_promtool_takes_every_family_and_the_scrape_config(tmp_path):
    kernel = ScriptedKernel(HYBRID, counters=20)
    with exporting(kernel, per="cpu") as exporter:
        kernel.pass_time(5)
        exporter.end_interval()
        text = generate_latest(exporter)
    assert b"\npmuscan_metric{" in text
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    config = write_files(tmp_path, {"c.yml": re.search(r"(?s)```yaml\n(.*?)```", DOCS)[1]}) / "c.yml"
    subprocess.run(["promtool", "check", "config", config], check=True)


@needs_prometheus
def test_prometheus_scrapes_it_and_answers_the_queries_of_the_docs(tmp_path, exporter_url):
    target = {"targets": [urllib.parse.urlsplit(exporter_url).netloc]}
    job = {"job_name": "pmuscan", "scrape_interval": "500ms", "static_configs": [target]}
    config = write_files(tmp_path, {"c.yml": {"scrape_configs": [job]}}) / "c.yml"
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(text):
        answer = fetch(f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': text})}")
        return [float(row["value"][1]) for row in json.loads(answer)["data"]["result"]]

    options = f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}"
    with process("prometheus", *options, stderr=subprocess.DEVNULL):
        *others, busy = re.findall(r"(?s)```promql\n(.*?)```", DOCS)
        assert eventually(lambda: query(busy))[0] > 0 and query("resets(pmuscan_event_total[5m]) > 0") == []
        assert query('pmuscan_pmu_info{pmu="software"}') == [1]
        for text in others:  # a query that it cannot parse raises
            query(text)
