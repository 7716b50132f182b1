"""A real `pmuscan serve` on loopback."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from support import COMMAND

import pmuscan

_HOME = Path(pmuscan.__file__).parent.parent  # so that `python -m` runs the copy that the tests import
TOKEN = "0123456789abcdef-for-tests"
PATIENCE = 60  # seconds; only a failing test waits this long
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b> & </script>"
TABLE = [
    {"EventName": "demo.marked", "EventCode": "0x11", "UMask": "0x5", "BriefDescription": MARKUP},
    {"EventName": "demo.old", "EventCode": "0x12", "Deprecated": "1", "PublicDescription": "A retired count"},
    {
        "MetricName": "demo_ipc",
        "MetricExpr": "instructions / cycles",
        "MetricGroup": "Demo",
        "MetricThreshold": "demo_ipc < 1",
        "BriefDescription": "Work done in each tick of the clock",
    },
    {"MetricName": "demo_lacking", "MetricExpr": "no_such_event / cycles", "MetricGroup": "Demo"},
]
# Made up, in the forms that Intel's metrics have.
VENDOR_TABLE = [
    {"EventName": "demo.slow", "EventCode": "0x13"},
    {"MetricName": "demo_clocks", "MetricExpr": "cpu_clk_unhalted.thread", "MetricGroup": "Stalls"},
    {
        "MetricName": "demo_stalls",
        "MetricExpr": r"min(cycles, cpu@l2_rqsts.miss\,cmask\=4@) / demo_clocks if #SMT_on else no_such_event",
        "MetricThreshold": "demo_stalls > 0.2 & (demo_busy > 0.1 & demo_clocks > 5)",
        "MetricGroup": "Stalls;TopdownL1",
        "ScaleUnit": "100%",
    },
    {"MetricName": "demo_busy", "MetricExpr": "1 - demo_stalls", "MetricGroup": "TopdownL1", "ScaleUnit": "100%"},
    {"MetricName": "demo_latency", "MetricExpr": "demo.slow * demo.slow:R", "MetricGroup": "TopdownL1"},
    {"MetricName": "demo_pmem", "MetricExpr": "64 * no_such_event / duration_time if #has_pmem > 0 else 0"},
    *({"MetricName": f"demo_{number}", "MetricExpr": "cycles", "MetricGroup": "Many"} for number in range(131)),
]


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=PATIENCE)
        self._path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(self._path)


class Service:
    def __init__(self, process, log):
        self.process = process
        self._log = log
        line = process.stdout.readline()
        assert line, self.log
        self.announcement = json.loads(line)
        self.url = self.announcement["url"]

    @property
    def log(self):
        return self._log.read_text()

    def connection(self):
        if self.url is None:
            return _UnixConnection(self.announcement["socket"])
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE)

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(self.connection()) as connection:
            connection.request(method, path, body, headers or {})
            return reply_of(connection.getresponse())

    def get(self, path, /, headers=None, **query):
        return self.request("GET", f"{path}?{urlencode(query, doseq=True)}" if query else path, None, headers)

    def post(self, path, document):
        return self.request("POST", path, json.dumps(document), {"Content-Type": "application/json"})


def reply_of(response):
    return Reply(response.status, response.headers, response.read())


@contextlib.contextmanager
def serving(*args, env=None, command=COMMAND):
    """Checks at the end that SIGTERM stops it with status 0, and that it never printed a traceback."""
    with tempfile.TemporaryDirectory() as folder:
        own = {k: v for k, v in os.environ.items() if not k.startswith(("PMUSCAN_", "PERF_CPUID", "SYSFS_PATH"))}
        own |= {"XDG_DATA_HOME": folder, "XDG_CACHE_HOME": folder} | (env or {})
        words = [
            *command,
            "serve",
            "--json",
            *map(str, args),
            *([] if {"--socket", "--port"} & {*args} else ["--port", "0"]),
        ]
        log = Path(folder, "log")
        with (
            log.open("w") as errors,
            subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, env=own, cwd=_HOME) as process,
        ):
            try:
                yield Service(process, log)
                if process.poll() is None:
                    process.terminate()
                    assert process.wait(PATIENCE) == 0
                assert "Traceback" not in log.read_text(), log.read_text()
            finally:
                process.kill()


def eventually(look):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := look()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value
