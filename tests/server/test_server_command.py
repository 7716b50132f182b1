"""The command: its options, where it listens, and how it ends."""

import contextlib
import signal
import socket
import subprocess
import sys

import pytest
from server_support import PATIENCE, TOKEN, eventually, reply_of, serving
from support import PROJECT, VM, run

from pmuscan.cli import serve
from pmuscan.cli.options import Parser

REMOTE = "192.0.2.1"  # reserved for documentation, so no interface has it


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("PMUSCAN_TOKEN", raising=False)


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    return tmp_path / "token"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--machine", "laptop"], "expected NAME=ROOT, not 'laptop'"),
        (["--machine", "a/b=preset:vm-no-pmu"], "a machine's name has up to 100 letters"),
        (["--machine", "local=preset:vm-no-pmu"], "two machines are named local; --root gives that one"),
        (["--machine", "a=x", "--machine", "a=y"], "two machines are named a"),
        (["--port", "65536"], "expected a port from 0 to 65535"),
        (["--refresh", "nan"], "expected seconds in 0.01..86400"),
        (["--host", "example.test"], "expected an IP address"),
        (["--allow-host", "a b"], "expected a host name"),
        (["--socket", "s", "--port", "1"], "--socket excludes --host and --port"),
        (["--socket", ""], "--socket needs a path"),
        (["--socket", "no/folder/s"], "cannot listen on no/folder/s: no such file or directory"),
        (["--no-local"], "--no-local leaves nothing to serve"),
        (["--no-local", "--cpuid", "x", "--machine", "a=x"], "--root and --cpuid are for the machine `local`"),
        (["--token-file", "absent"], "absent: no such file or directory"),
        (["--port", "0", "--root", "absent"], "absent: no such file or folder"),
        (["--port", "0", "--root", VM, "--machine", "a=preset:none"], "no such preset"),
        (["--port", "0", "--root", VM, "--snapshots", "absent"], "absent: no such file or directory"),
        (["--port", "0", "--root", VM, "--catalog", "absent"], "absent: no such file or directory"),
    ],
)
def test_bad_usage_is_refused(args, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("serve", *args)
    assert result.status == 2
    assert cause in result.err


def access_for(*words):
    """The decision alone, so that a fault in it cannot open a port."""
    serve.configure(parser := Parser())
    return serve._access(parser.parse_args([str(word) for word in words]))


@pytest.mark.parametrize("host", [REMOTE, "0.0.0.0", "::"])
def test_another_address_needs_both_the_option_and_a_token(host, token_file):
    for half in ([], ["--allow-remote"], ["--token-file", token_file]):
        with pytest.raises(serve.PmuscanError, match="needs --allow-remote and a token"):
            access_for("--host", host, *half)
    access = access_for("--host", host, "--allow-remote", "--token-file", token_file)
    assert access.allows_host("pmu.example.test")
    assert access.allows_credentials(f"Bearer {TOKEN}".encode())
    assert not access.allows_credentials(b"")


def test_the_command_refuses_another_address():
    result = run("serve", "--host", REMOTE)
    assert result.status == 2
    assert f"other machines can reach {REMOTE}" in result.err


@pytest.mark.parametrize("token", ["", "short", "two words in the one token"])
def test_a_poor_token_is_refused_and_not_shown(token, monkeypatch):
    monkeypatch.setenv("PMUSCAN_TOKEN", token)
    result = run("serve")
    assert result.status == 2
    assert result.err.startswith("pmuscan: error: PMUSCAN_TOKEN: a token is 16 to 1024")
    assert not token or token not in result.err


def test_it_listens_on_loopback_and_a_taken_port_is_refused(service):
    assert service.url.startswith("http://127.0.0.1:")
    port = service.url.rstrip("/").rpartition(":")[2]
    result = run("serve", "--port", port)
    assert result.status == 2
    assert f"cannot listen on 127.0.0.1, port {port}: address already in use" in result.err


def test_it_listens_on_ipv6_loopback_and_ends_on_ctrl_c():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("no IPv6 loopback")
    with serving("--root", VM, "--host", "::1") as service:
        assert service.url.startswith("http://[::1]:")
        assert service.get("/v1/health").status == 200
        service.process.send_signal(signal.SIGINT)
        assert service.process.wait(PATIENCE) == 130


def test_a_unix_socket_replaces_only_a_leftover_and_is_removed(tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "api"
    path.write_text("precious")
    assert "it exists, and is not a socket" in run("serve", "--socket", path).err
    assert path.read_text() == "precious"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(str(path))
    with serving("--no-local", "--machine", f"vm={VM}", "--socket", path) as service:
        assert service.announcement == {"url": None, "socket": str(path), "machines": ["vm"]}
        assert "address already in use" in run("serve", "--socket", path).err
        assert service.get("/v1/machines/vm/pmus", {"Host": "any"}).json == run("pmus", "--json", "--root", VM).json
    assert not path.exists()


def test_sigterm_lets_an_open_request_finish():
    body = b'{"specs": ["cs"]}'

    def is_closed():
        with contextlib.suppress(OSError):
            service.get("/v1/health")
            return False
        return True

    with serving("--root", VM) as service, contextlib.closing(service.connection()) as connection:
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        connection.request("POST", "/v1/machines/local/encode", body[:5], headers)
        assert service.get("/v1/health").status == 200
        service.process.terminate()
        eventually(is_closed)
        connection.send(body[5:])
        assert reply_of(connection.getresponse()).json[0]["events"][0]["name"] == "cs"
        assert service.process.wait(PATIENCE) == 0
        assert service.log == ""


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    result = run("serve")
    assert result.status == 2
    assert "serve needs fastapi, from the extra pmuscan[serve]: pip install " in result.err
    assert f"{PROJECT}[serve]" in result.err or "'.[serve]'" in result.err


def test_no_other_command_imports_the_extra():
    script = """
import sys
import pmuscan
from pmuscan.cli.main import COMMANDS, main
[getattr(pmuscan, name) for name in pmuscan.__all__]
for command in COMMANDS:
    assert main([command, "--help"]) == 0
assert main(["encode", "cycles", "--root", "preset:intel-hybrid"]) == 0
sys.exit(" ".join({"fastapi", "starlette", "pydantic", "uvicorn", "httptools"} & set(sys.modules)) or None)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
