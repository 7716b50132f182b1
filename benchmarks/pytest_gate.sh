#!/bin/sh
# Tries the pytest gate where instructions can be counted. Run it in a checkout, with a python3 that has pytest.
# Four functions are saved once. Unchanged they should pass a gate of 2% ten times, and 3% longer they should fail it.
set -eu
export PYTHONPATH="$PWD" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
cd "$(mktemp -d)"
cat >test_work.py <<'END'
import collections, json, os, random
import pytest

N = int(os.environ["N"])
# Each run has another heap, as it has after any change to a project.
HEAP = [bytes(random.randrange(200)) if i % 3 else i + 1000 for i in range(random.randrange(20_000))][::2]
WORDS = [f"w{i % 1000}" for i in range(N)]
TEXT = json.dumps([{"a": 1000 + i, "b": [1.5, "text"]} for i in range(N // 10)])


def loop():
    total = 0
    for i in range(N):
        total += i


WORK = {"sum": lambda: sum(range(N)), "loop": loop, "json": lambda: json.loads(TEXT)}
WORK["words"] = lambda: [collections.Counter(word) for word in WORDS[::10]]


@pytest.mark.parametrize("name", WORK)
def test(name, pmuscan_count):
    pmuscan_count(WORK[name])
END
run() { python3 -m pytest -q --tb=no -rN -p pmuscan.pytest_plugin "$@"; }
N=10000 run --pmuscan-save=main.json
gate="--pmuscan-compare=main.json --pmuscan-fail-above=instructions:u=2%"
for _ in 1 2 3 4 5 6 7 8 9 10; do N=10000 run $gate; done
N=10300 run $gate | tee longer.txt
grep -q '^4 failed' longer.txt
