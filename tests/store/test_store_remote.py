"""Catalogs from git repositories and web servers, all on loopback."""

import base64
import contextlib
import http.server
import json
import os
import shutil
import socket
import subprocess
import threading
import time

import psutil
import pytest
from support import SERVER, configs, event, run, write_files

import pmuscan
from pmuscan import catalogs, limits
from pmuscan.catalog.locations import parse_address

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")

TABLE = "tools/perf/pmu-events/arch/x86/spr/cache.json"
PASSWORD = "s3cr/t@x#1"


def git(folder, *args):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture(autouse=True)
def plain_git(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def commits(tmp_path):
    """Of linux.git, in which the event `mine` has the codes 1, 2 and 3. The second is tagged v2."""
    mapfile = {"tools/perf/pmu-events/arch/x86/mapfile.csv": "GenuineIntel-6-8F,v1,spr,core\n"}
    work, made = write_files(tmp_path / "work", mapfile | {"big.bin": os.urandom(2 << 20)}), []
    git(work, "init")
    for code in "123":
        git(write_files(work, {TABLE: [event("mine", code)]}), "add", "-A")
        git(work, "commit", "-m", code)
        made.append(git(work, "rev-parse", "HEAD"))
    git(work, "tag", "-a", "-m", "two", "v2", made[1])
    git(tmp_path, "clone", "--bare", "work", "linux.git")
    for setting in ("allowFilter", "allowAnySHA1InWant"):
        git(tmp_path / "linux.git", "config", f"uploadpack.{setting}", "true")
    git(tmp_path / "linux.git", "update-server-info")
    return made


class Handler(http.server.SimpleHTTPRequestHandler):
    """Files, with git's smart protocol under /smart/. Its server says what password it wants and how slow it is."""

    def log_message(self, *args):
        pass

    def do_GET(self):
        self.server.seen.append(self.headers["Authorization"])
        wanted = self.server.password and "Basic " + base64.b64encode(f"me:{self.server.password}".encode()).decode()
        if wanted and self.headers["Authorization"] != wanted:
            self.answer(401, {"WWW-Authenticate": 'Basic realm="tables"'})
        elif self.path.startswith("/to/"):
            self.answer(302, {"Location": self.path.removeprefix("/to/")})
        elif self.path.startswith("/smart/"):
            self.run_backend()
        else:
            super().do_GET()

    def do_POST(self):
        self.do_GET()

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def run_backend(self):
        path, _, query = self.path.removeprefix("/smart").partition("?")
        cgi = {"GIT_PROJECT_ROOT": self.directory, "GIT_HTTP_EXPORT_ALL": "1", "REQUEST_METHOD": self.command}
        cgi |= {"PATH_INFO": path, "QUERY_STRING": query, "CONTENT_TYPE": self.headers.get("Content-Type", "")}
        cgi |= {"GIT_PROTOCOL": self.headers.get("Git-Protocol", "")}
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        output = subprocess.run(["git", "http-backend"], input=request, env=os.environ | cgi, capture_output=True)
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200")[:3]), headers)
        self.server.sent += len(body)
        for start in range(0, len(body), 1 << 17):
            self.wfile.write(body[start : start + (1 << 17)])
            time.sleep(self.server.pause if start else 0)


@pytest.fixture
def serve(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(password="", pause=0.0):
            server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), lambda *a: Handler(*a, directory=tmp_path))
            server.password, server.pause, server.seen, server.sent = password, pause, [], 0
            server.host = f"127.0.0.1:{server.server_port}"
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            return server

        yield start


def code():
    return configs(pmuscan.scan(SERVER), "mine")["cpu"]


@pytest.mark.parametrize("url", ["http://{host}/smart/linux.git", "http://{host}/linux.git", "{folder}/linux.git"])
def test_head_a_tag_and_the_commit_that_was_printed(tmp_path, commits, serve, url):
    url = url.format(host=serve().host, folder=tmp_path)
    assert (catalogs.fetch(url=url).version, code()) == (commits[2], 3)
    printed = run("catalog", "fetch", "--url", url, "--ref", "v2").out
    assert commits[1] in printed.split() and code() == 2
    catalogs.fetch(url=url, ref=commits[0])
    assert code() == 1


def test_a_short_commit_works_where_the_server_lists_it(tmp_path, commits):
    url = (tmp_path / "linux.git").as_uri()
    assert catalogs.fetch(url=url, ref=commits[1][:12]).version.endswith(commits[1]) and code() == 2
    with pytest.raises(pmuscan.CatalogError, match="only by its whole id"):
        catalogs.fetch(url=url, ref=commits[0][:12])


def test_only_the_tables_are_downloaded(commits, serve):
    server = serve()
    catalogs.fetch(url=f"http://{server.host}/smart/linux.git", ref="v2")
    assert code() == 2 and server.sent < 100_000


def test_the_users_git_settings_do_not_matter(tmp_path, commits, monkeypatch):
    settings = "[clone]\ndefaultRemoteName = up\n[core]\nsparseCheckoutCone = true\n[protocol]\nversion = 0\n"
    write_files(tmp_path, {".gitconfig": settings})
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "work/.git"))
    catalogs.fetch(url=(tmp_path / "linux.git").as_uri(), ref="v2")
    assert code() == 2 and git(tmp_path / "work", "rev-parse", "HEAD") == commits[2]


@pytest.mark.parametrize("url", ["git://{}/linux.git", "http://{}/linux.git", "http://{}/table.json"])
def test_a_stalled_server_ends_the_command_and_its_helpers(monkeypatch, url):
    monkeypatch.setattr(limits, "NETWORK_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = url.format(f"127.0.0.1:{silent.getsockname()[1]}")
        result = run("catalog", "add", url)
        assert result.status == 2 and ("sent nothing for 0.5 s" in result.err or "timed out" in result.err)
        with silent.accept()[0] as connection:
            connection.settimeout(10)
            while connection.recv(1 << 16):  # it ends only when no helper holds the other side
                pass
    assert not [child for child in psutil.Process().children() if child.name() == "git"]


def test_a_slow_server_is_not_a_stalled_one(tmp_path, commits, serve, monkeypatch):
    git(tmp_path / "linux.git", "config", "uploadpack.allowFilter", "false")
    monkeypatch.setattr(limits, "NETWORK_SECONDS", 2)
    seen = []
    catalogs.fetch(url=f"http://{serve(pause=0.2).host}/smart/linux.git", progress=lambda done, _: seen.append(done))
    assert code() == 3 and max(seen) > 1 << 20


@pytest.mark.parametrize("path", ["t.json", "to//t.json", "smart/linux.git"])
@pytest.mark.parametrize("written", [PASSWORD, "s3cr%2Ft%40x%231"])
def test_a_password_is_sent_and_never_shown_or_stored(tmp_path, commits, serve, path, written):
    write_files(tmp_path, {"t.json": [event("mine", "3")]})
    host = serve(PASSWORD).host
    result = run("catalog", "add", f"http://me:{written}@{host}/{path}", "--root", SERVER, "--json")
    assert result.json["origin"] == f"http://{host}/{path}" and code() == 3
    assert not any(b"s3cr" in file.read_bytes() for file in tmp_path.glob("xdg-*/**/*.*") if file.is_file())
    for url in (f"http://me:{written}x@{host}/{path}", f"http://me:{written}@{host}/smart/absent.git"):
        refused = run("catalog", "add", url)
        assert refused.status == 2 and host in refused.err and "s3cr" not in refused.err
    assert "password" in run("catalog", "add", f"http://{host}/{path}").err.lower()


def test_a_password_does_not_follow_a_redirect_to_another_server(tmp_path, serve):
    write_files(tmp_path, {"t.json": json.dumps([event("mine", "3")])})
    own, other = serve("pw"), serve()
    catalogs.add(f"http://me:pw@{own.host}/to/http://{other.host}/t.json", machine=pmuscan.scan(SERVER))
    assert code() == 3 and other.seen == [None]


@pytest.mark.parametrize("words", [("catalog", "add"), ("list", "--catalog"), ("lint",)])
def test_a_url_that_cannot_be_used_is_shown_without_its_password(words):
    result = run(*words, f"ftp://me:{PASSWORD}@127.0.0.1/t.json")
    assert result.status == 2 and "ftp://127.0.0.1/t.json" in result.err and "s3cr" not in result.err


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("https://me:a%20b@host:8/p", ("https://host:8/p", "me", "a b")),
        ("https://me@corp:pw@host/p", ("https://host/p", "me@corp", "pw")),
        ("https://me:pw@host/p@v1/t.json", ("https://host/p@v1/t.json", "me", "pw")),
        ("https://token@host/p", ("https://host/p", "token", "")),
        ("https://host:8/p@v1", ("https://host:8/p@v1", "", "")),
        ("https://[::1]/p@v1", ("https://[::1]/p@v1", "", "")),
        ("git@host:p.git", ("git@host:p.git", "", "")),
        ("me:pw@host/p", ("host/p", "me", "pw")),
    ],
)
def test_where_credentials_end(url, parts):
    assert parse_address(url) == parts
