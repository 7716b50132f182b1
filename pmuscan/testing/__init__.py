"""Testing against fake machines: check, diff and lint. docs/ci.md is the guide."""

from pmuscan.testing.checkfile import check
from pmuscan.testing.differences import Change, diff
from pmuscan.testing.linter import lint
from pmuscan.testing.results import CheckReport, CheckResult, Problem

__all__ = ["Change", "CheckReport", "CheckResult", "Problem", "check", "diff", "lint"]
