"""Bad and oversized requests, foreign hosts and missing tokens."""

import contextlib
import http.client
import json

import pytest
from server_support import TOKEN, reply_of, serving
from support import VM

LOCAL = "/v1/machines/local"
JSON = {"Content-Type": "application/json"}


def refusal(reply):
    assert reply.headers["Content-Type"] == "application/json"
    assert set(reply.json) == {"error", "code"}
    return reply.status, reply.json["code"], reply.json["error"]


@pytest.mark.parametrize(
    ("path", "status", "code", "cause"),
    [
        ("/v1/machines/locl/pmus", 404, "unknown_machine", "no machine 'locl'; did you mean local?"),
        ("/v1/machines/preset:intel-hybrid/pmus", 404, "unknown_machine", "no machine 'preset:intel-hybrid'"),
        ("/v1/diff?a=local&b=/", 404, "unknown_machine", "no machine '/'"),
        ("/v1/machines/%ff%00", 404, "unknown_machine", "no machine"),
        (f"{LOCAL}/pmus/cpu_cor", 404, "unknown_pmu", "no PMU matches 'cpu_cor'; did you mean cpu_core?"),
        ("/v1/machines/..%2f..%2fetc/pmus", 404, "unknown_route", "/openapi.json lists them"),
        ("/static/../app.py", 404, "unknown_route", "no route"),
        ("/docs", 404, "unknown_route", "no route '/docs'"),
        ("/redoc", 404, "unknown_route", "no route '/redoc'"),
        (f"{LOCAL}/encode", 400, "bad_request", "spec is missing"),
        (f"{LOCAL}/search", 400, "bad_request", "q is missing"),
        (f"{LOCAL}/plan", 400, "bad_request", "choose with event, metric or topdown"),
        (f"{LOCAL}/plan?event=cyclez", 422, "refused", "did you mean cycles?"),
        ("/v1/machines/vm/record?goal=branches", 422, "refused", "cannot record branches"),
        (f"{LOCAL}/record?goal=cycles&event=cs", 422, "refused", "the goal is `branches`"),
        (f"{LOCAL}/plan?metric=demo_ipd", 422, "refused", "demo_ipc"),
        (f"{LOCAL}/plan?{'event=cs&' * 101}", 413, "too_large", "101 events and groups are past the limit of 100"),
        (f"{LOCAL}/plan?event={'cs,' * 255}cs&event=faults", 413, "too_large", "257 events is past the limit of 256"),
        (f"{LOCAL}/pmus?root=/", 400, "bad_request", "no parameter 'root'; this route takes pmu"),
        (f"{LOCAL}/events?catalog=x.json", 400, "bad_request", "no parameter 'catalog'"),
        (f"{LOCAL}/events?limit=1&limit=2", 400, "bad_request", "the parameter limit is given twice"),
        (f"{LOCAL}/events?offset=-1", 400, "bad_request", "offset must be 0 or more"),
        (f"{LOCAL}/events?limit=few", 400, "bad_request", "limit must be a whole number"),
        (f"{LOCAL}/plan?topdown=100", 400, "bad_request", "topdown must be 99 or less"),
        (f"{LOCAL}/events?deprecated=perhaps", 400, "bad_request", "deprecated must be true or false"),
        (f"{LOCAL}/events?q={'*a' * 129}", 413, "too_large", "q is longer than the limit of 256 characters"),
        (f"{LOCAL}/events?q={'a+' * 17}", 413, "too_large", "q has more words than the limit of 16"),
        (f"{LOCAL}/encode?spec={'a' * 4097}", 413, "too_large", "spec is longer than the limit of 4096 characters"),
        (f"{LOCAL}/encode?spec={'a' * 17000}", 413, "too_large", "the query is longer than the limit of 16384"),
        (f"{LOCAL}/encode?spec={'a' * 500_000}", 413, "too_large", "the head is longer than the limit of 49152"),
        (f"{LOCAL}/encode?spec={'*//,' * 999}*//", 413, "too_large", "a list of 1000 events is past the limit of 256"),
        (f"{LOCAL}/explain?name={'*//,' * 999}*//", 413, "too_large", "past the limit of 256"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_request_is_told_its_cause(service, path, status, code, cause):
    told = refusal(service.get(path))
    assert told[:2] == (status, code)
    assert cause in told[2]


def test_a_list_just_inside_the_limit_is_encoded_whatever_its_terms(service):
    [answer] = service.get(f"{LOCAL}/encode", spec=",".join(["cs/period=1,name=a/"] * 100 + ["cs"] * 156)).json
    assert len(answer["events"]) == 256


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"", JSON, 400, "the body is missing"),
        (b"{", JSON, 400, 'send {"specs": [...]}'),
        (b"\xff\xfe\xfd", JSON, 400, 'send {"specs": [...]}'),
        (b"[" * 100_000, JSON, 400, 'send {"specs": [...]}'),
        (b'{"specs": [1]}', JSON, 400, "specs must hold only text"),
        (b'{"specs": ["\\ud800"]}', JSON, 400, "specs is malformed"),
        (b'{"spec": ["cs"]}', JSON, 400, "specs is missing"),
        (b'{"specs": [], "root": "/"}', JSON, 400, "root is no key of a batch"),
        (b'{"specs": []}', {"Content-Type": "text/plain"}, 400, "Content-Type: application/json"),
        (json.dumps({"specs": ["cs"] * 1001}), JSON, 413, "specs has more values than the limit of 1000"),
        (json.dumps({"specs": ["*//," * 9 + "*//"] * 1000}), JSON, 413, "send fewer"),
        (b" " * 3_000_000, JSON, 413, "the body is larger than the limit of 262144 bytes"),
        ([b" " * 100_000] * 3, JSON, 413, "the body is larger than the limit of 262144 bytes"),  # sent in chunks
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_batch_is_told_its_cause(service, body, headers, status, cause):
    told = refusal(service.request("POST", f"{LOCAL}/encode", body, headers))
    assert told[0] == status
    assert cause in told[2]


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [("DELETE", LOCAL, "GET"), ("PUT", f"{LOCAL}/encode", "GET, POST"), ("POST", "/", "GET")],
)
def test_nothing_can_be_written(service, method, path, allowed):
    reply = service.request(method, path)
    assert (*refusal(reply)[:2], reply.headers["Allow"]) == (405, "bad_method", allowed)


@pytest.mark.parametrize(
    "data",
    [
        b"hello\r\n\r\n",
        b"GET /\xff HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"POST /v1/machines/local/encode HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
)
def test_broken_http_is_answered_in_json_too(service, data):
    with contextlib.closing(service.connection()) as connection:
        connection.send(data)
        response = http.client.HTTPResponse(connection.sock)
        response.begin()
        assert refusal(reply_of(response)) == (400, "bad_request", "not a valid HTTP/1.1 request")


def test_an_error_repeats_only_the_start_of_a_long_text(service):
    long = "x" * 5000
    replies = service.get(f"/{long}"), service.get("/v1/health", {"Host": long}), service.get(f"{LOCAL}/pmus?{long}=1")
    assert [(reply.status, len(reply.json["error"]) < 200) for reply in replies] == [
        (404, True),
        (403, True),
        (400, True),
    ]


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/openapi.json", f"{LOCAL}/pmus", "/v1/nothing"])
def test_no_answer_is_cached_or_taken_for_another_type(service, path):
    headers = service.get(path).headers
    assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.:9000", "127.0.0.1:1", "127.8.9.1", "[::1]:8417"])
def test_loopback_takes_its_own_names_on_any_port(service, host):
    assert service.get("/v1/health", {"Host": host}).status == 200


@pytest.mark.parametrize("path", ["/", "/v1/health", "/openapi.json"])
@pytest.mark.parametrize(
    "host",
    ["example.test", "localhost.example.test", "127.0.0.1.example.test:80", "localhost@example.test", "", "[::]"],
)
def test_loopback_rejects_foreign_hosts(service, path, host):
    assert refusal(service.get(path, {"Host": host}))[:2] == (403, "foreign_host")


def test_a_token_guards_every_route_but_the_page():
    with serving("--root", VM, "--allow-host", "PMU.example.test", env={"PMUSCAN_TOKEN": TOKEN}) as service:
        document = service.get("/openapi.json").json
        assert document["components"]["securitySchemes"] == {"token": {"type": "http", "scheme": "bearer"}}
        for path in document["paths"]:
            reply = service.get(path.format(machine="local", pmu="software"))
            assert (*refusal(reply)[:2], reply.headers["WWW-Authenticate"]) == (401, "unauthorized", "Bearer")
        for wrong in (f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN, "Bearer", "Bearer é"):
            assert refusal(service.get(LOCAL, {"Authorization": wrong})) == (401, "unauthorized", "the token is wrong")
        assert service.get("/%761/machines").status == 401
        assert service.get("/").status == 200
        good = {"Authorization": f"bearer {TOKEN}"}
        assert service.get(LOCAL, good | {"Host": "pmu.example.test:443"}).status == 200
        assert service.get(LOCAL, good | {"Host": "other.example.test"}).status == 403
        assert TOKEN not in service.log
