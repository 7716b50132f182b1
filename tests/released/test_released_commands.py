"""The flags, routes and entry points of every release. Add to these; never take away."""

import re
import shutil
import subprocess
import sys

import pytest
from support import PROJECT, SERVER, run

TABLES = "--cpuid --catalog --no-builtin --compat-syntax --json"
MACHINE = f"--root {TABLES}"
OUTPUT = f"-o --output --force {MACHINE}"
FLAGS = {
    **dict.fromkeys(("pmus", "show", "encode", "decode", "explain", "doctor", "lint"), MACHINE),
    **dict.fromkeys(("catalog list", "catalog remove"), MACHINE),
    **dict.fromkeys(("meta write", "snapshot", "tree"), OUTPUT),
    "list": f"--pmu --deprecated -v --long {MACHINE}",
    "metrics": f"--all -v --long {MACHINE}",
    "catalog add": f"--name --ref {MACHINE}",
    "catalog fetch": f"--url --name --ref {MACHINE}",
    "meta inject": f"--force-cpuid {OUTPUT}",
    "meta show": "--full-scan --json",
    "meta branches": "--top --json",
    "meta data-source": "--midr --recording --cpu --op --full-scan --json",
    "presets": "--json",
    "check": f"--junit {MACHINE}",
    "diff": f"--catalog-a --catalog-b {TABLES}",
    "serve": "--machine --snapshots --no-local --refresh --port --host --socket --allow-remote --token-file "
    f"--allow-host {MACHINE}",
}
ONE = "/v1/machines/{machine}"
ROUTES = {
    **{f"get {ONE}{path}": "" for path in ("", "/cpus", "/pmus/{pmu}", "/metadata", "/metadata/perf.data")},
    **{f"get {ONE}/{name}": "spec" for name in ("encode", "decode")},
    **{f"post {ONE}/{name}": "" for name in ("encode", "decode")},
    f"get {ONE}/pmus": "pmu",
    f"get {ONE}/events": "q pmu deprecated offset limit",
    f"get {ONE}/explain": "name",
    f"get {ONE}/metrics": "q all offset limit",
    "get /v1/health": "",
    "get /v1/machines": "",
    "get /v1/diff": "a b",
}


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    result = run(*command.split(), "--help")
    options = result.out.partition("examples:")[0]
    assert result.status == 0
    assert set(FLAGS[command].split()) <= set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", options))


@pytest.mark.parametrize("route", ROUTES)
def test_routes(route):
    from pmuscan.server.routes import router

    method, path = route.split()
    [found] = [found for found in router.routes if found.path == path and method.upper() in found.methods]
    assert set(ROUTES[route].split()) <= {parameter.alias for parameter in found.dependant.query_params}


def test_it_runs_from_the_package_and_the_tables_alone(tmp_path):
    for folder in ("pmuscan", "events"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    program = "import sys, pmuscan.__main__ as m; assert m.__file__.startswith(sys.argv.pop()); sys.exit(m.start())"
    words = ["encode", "l2_rqsts.miss", "--root", SERVER, tmp_path]
    done = subprocess.run([sys.executable, "-c", program, *words], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "config=0x3f24" in done.stdout) == (0, True)
