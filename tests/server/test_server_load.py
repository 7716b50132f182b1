"""Many clients at once, the bound on work, and clients that stall."""

import asyncio
import contextlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from server_support import PATIENCE, eventually, reply_of, serving
from support import SERVER

from pmuscan.server.bounds import RequestError
from pmuscan.server.questions import run_job
from pmuscan.server.scans import LOCK

ENCODE = "/v1/machines/local/encode"


def with_bounds(**values):
    """The command, with smaller bounds than a test could wait for."""
    script = f"from pmuscan.server import bounds; vars(bounds).update({values}); import runpy"
    return [sys.executable, "-c", script + "; runpy.run_module('pmuscan', run_name='__main__')"]


class Client:
    def __init__(self, has_left=False):
        self.has_left = has_left

    async def is_disconnected(self):
        return self.has_left


def test_the_job_of_a_client_that_left_is_dropped():
    async def scenario():
        release, done = threading.Event(), []
        first = asyncio.create_task(run_job(Client(), release.wait))
        await asyncio.sleep(0)
        try:
            with pytest.raises(RequestError, match="the client has left"):
                await asyncio.wait_for(run_job(Client(has_left=True), lambda: done.append("left")), PATIENCE)
            await asyncio.sleep(0)
        finally:
            release.set()
        await asyncio.gather(first, run_job(Client(), lambda: done.append("stayed")))
        return done

    assert asyncio.run(scenario()) == ["stayed"]


def test_a_brief_job_skips_the_thread_only_while_no_other_uses_the_machines():
    async def threads():
        free = await run_job(Client(), threading.current_thread, is_brief=True)
        with LOCK:
            waiting = asyncio.ensure_future(run_job(Client(), threading.current_thread, is_brief=True))
            await asyncio.sleep(0)
            assert not waiting.done()
        return free, await waiting

    free, busy = asyncio.run(threads())
    assert free is threading.current_thread() and busy is not free


def test_a_plan_of_too_many_metrics_or_events_is_refused():
    with serving("--root", SERVER, command=with_bounds(PLAN_METRICS=3, PLAN_EVENTS=2)) as service:
        reply = service.get("/v1/machines/local/plan", metric="std_topdown")
        assert (reply.status, "4 metrics are past the limit of 3" in reply.json["error"]) == (413, True)
        statuses = [service.get("/v1/machines/local/plan", event=spec).status for spec in ("r1,r2", "r1,r2,r3")]
        assert statuses == [200, 413]


def test_concurrent_clients_get_their_own_answers(service):
    paths = [f"{ENCODE}?spec=cpu_core/event={code}/" for code in range(40)]
    paths += [f"/v1/machines/server/{rest}" for rest in ("events", "decode?spec=r3c", "encode?spec=cyclez", "pmus")]
    with ThreadPoolExecutor(32) as clients:
        together = list(clients.map(lambda path: service.get(path).body, paths * 3))
    assert together == [service.get(path).body for path in paths] * 3


def test_long_work_is_stopped():
    with serving("--root", SERVER, command=with_bounds(WORK_SECONDS=0.001)) as service:
        reply = service.post(ENCODE, {"specs": [f"cpu/event={code % 256}/" for code in range(1000)]})
        assert (reply.status, "more than the limit of 0.001 s of work" in reply.json["error"]) == (413, True)


def unfinished_batch(service, stack):
    connection = stack.enter_context(contextlib.closing(service.connection()))
    connection.request("POST", ENCODE, b"{", {"Content-Type": "application/json", "Content-Length": "99"})
    return connection


def test_too_many_open_requests_are_turned_away_and_shutdown_waits_only_so_long():
    command = with_bounds(OPEN_REQUESTS=2, SHUTDOWN_SECONDS=0.2)
    with serving("--root", SERVER, command=command) as service, contextlib.ExitStack() as stack:
        leaving, staying = unfinished_batch(service, stack), unfinished_batch(service, stack)
        busy = eventually(lambda: (reply := service.get(ENCODE, spec="cs")).status == 429 and reply)
        assert (busy.json["code"], busy.headers["Retry-After"]) == ("busy", "1")
        assert service.get("/v1/health").status == 200
        leaving.close()
        eventually(lambda: service.get(ENCODE, spec="cs").status == 200)
        service.process.terminate()
        assert reply_of(staying.getresponse()).json["code"] == "stopping"
        assert service.process.wait(PATIENCE) == 0


def test_clients_that_stall_are_dropped(tmp_path_factory):
    # A Unix socket buffers little, so an unread answer stays in the service.
    where = ["--socket", tmp_path_factory.mktemp("s") / "api"]
    command = with_bounds(CLIENT_SECONDS=1, UNSENT_BYTES=1000)
    with serving("--root", SERVER, *where, command=command) as service, contextlib.ExitStack() as stack:
        slow_body = unfinished_batch(service, stack)
        slow_head, deaf = (stack.enter_context(contextlib.closing(service.connection())) for _ in range(2))
        slow_head.send(b"GET /v1/hea")
        deaf.request("GET", f"{ENCODE}?{'&'.join(['spec=*//'] * 200)}")
        eventually(lambda: service.get(ENCODE, spec="cs").status == 429)
        eventually(lambda: service.get(ENCODE, spec="cs").status == 200)
        assert reply_of(slow_body.getresponse()).json["code"] == "timeout"
        assert slow_head.sock.recv(1) == b""
