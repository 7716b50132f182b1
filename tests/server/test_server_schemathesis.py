"""Requests generated from the OpenAPI document: none gets a 5xx, and each answer is as the document says."""

import os
import subprocess
import sys

import pytest

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,"
    "response_schema_conformance"
)
# Most generated names are no machine's, which would test little but the 404.
CONFIG = """
[parameters]
"path.machine" = "local"
"query.a" = "local"
"query.b" = "vm"
"""


def test_schemathesis_finds_nothing(service, tmp_path):
    pytest.importorskip("schemathesis")
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    options = ["--checks", CHECKS, "--mode", "all", "--phases", "examples,coverage,fuzzing", "--seed", "1"]
    options += ["--max-examples", os.environ.get("PMUSCAN_FUZZ_EXAMPLES", "10")]
    command = [sys.executable, "-m", "schemathesis.cli", "run", service.url + "openapi.json", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"no_proxy": "*"})
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert "Tested: 20" in result.stdout
