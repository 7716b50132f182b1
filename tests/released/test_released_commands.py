"""The flags, JSON keys, routes and entry points of every release. Add to these; never take away."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import PROJECT, SERVER, run

TABLES = "--cpuid --catalog --no-builtin --compat-syntax --json"
MACHINE = f"--root {TABLES}"
OUTPUT = f"-o --output --force {MACHINE}"
SELECTION = f"-e --event -M --metrics --topdown {MACHINE}"
FLAGS = {
    **dict.fromkeys(("pmus", "show", "decode", "explain"), MACHINE),
    **dict.fromkeys(("encode", "doctor"), f"--all {MACHINE}"),
    "lint": f"--ignore {MACHINE}",
    "search": f"-n --limit {MACHINE}",
    "cpus": "--catalog --no-builtin --json",
    "stat": "-a --all-cpus -C --cpu -p --pid -t --tid --per-socket --per-core -A --no-aggr -I --interval-print -r "
    f"--repeat --no-multiplex -o --output --csv --assume-live {SELECTION}",
    "evaluate": f"--tsc-hz --duration --csv {SELECTION}",
    "plan": f"--counters --watchdog --no-watchdog -v --long {SELECTION}",
    **dict.fromkeys(("catalog list", "catalog remove"), MACHINE),
    **dict.fromkeys(("meta write", "snapshot", "tree"), OUTPUT),
    "list": f"--pmu --deprecated --unsupported -v --long {MACHINE}",
    "metrics": f"--all --groups -v --long {MACHINE}",
    "catalog add": f"--name --ref {MACHINE}",
    "catalog fetch": f"--url --name --ref {MACHINE}",
    "meta inject": f"--force-cpuid {OUTPUT}",
    "meta show": "--full-scan --json",
    "meta branches": "--top --json",
    "meta data-source": "--midr --recording --cpu --op --full-scan --json",
    "presets": "--json",
    "check": f"--junit -v --verbose {MACHINE}",
    "diff": f"--catalog-a --catalog-b {TABLES}",
    "serve": "--machine --snapshots --no-local --refresh --port --host --socket --allow-remote --token-file "
    f"--allow-host {MACHINE}",
}
KEYS = json.loads((PROJECT / "tests" / "released" / "json-keys.json").read_text())
ONE = "/v1/machines/{machine}"
ROUTES = {
    **{f"get {ONE}{path}": "" for path in ("", "/cpus", "/pmus/{pmu}", "/metadata", "/metadata/perf.data")},
    **{f"get {ONE}/{name}": "spec" for name in ("encode", "decode")},
    **{f"post {ONE}/{name}": "" for name in ("encode", "decode")},
    f"get {ONE}/pmus": "pmu",
    f"get {ONE}/events": "q pmu deprecated offset limit",
    f"get {ONE}/explain": "name",
    f"get {ONE}/metrics": "q all offset limit",
    f"get {ONE}/search": "q offset limit",
    f"get {ONE}/plan": "event metric topdown counters",
    "get /v1/health": "",
    "get /v1/machines": "has",
    "get /v1/diff": "a b",
}


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    result = run(*command.split(), "--help")
    options = result.out.partition("examples:")[0]
    assert result.status == 0
    assert set(FLAGS[command].split()) <= set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", options))


def key_paths(value, path=""):
    """Keys that are data, such as the names of a PMU's caps, are left out."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if not isinstance(value, dict) or path.endswith((".caps", ".formats")):
        return set()
    return {found for key, item in value.items() for found in (f"{path}.{key}", *key_paths(item, f"{path}.{key}"))}


@pytest.mark.parametrize("line", KEYS)
def test_json_keys(line, monkeypatch):
    monkeypatch.chdir(PROJECT / "testdata")
    assert set(KEYS[line].split()) <= key_paths(run(*shlex.split(line), "--json").json)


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
