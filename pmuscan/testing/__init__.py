"""Testing against fake machines: check, diff and lint. docs/ci.md is the guide."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pmuscan.lazy import lazy_names

if TYPE_CHECKING:
    from pmuscan.testing.checking import CheckReport, CheckResult, check
    from pmuscan.testing.diffing import Change, diff
    from pmuscan.testing.linting import lint
    from pmuscan.testing.problems import Problem

__all__ = ["Change", "CheckReport", "CheckResult", "Problem", "check", "diff", "lint"]

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_names(
        globals(),
        {
            "checking": "CheckReport CheckResult check",
            "diffing": "Change diff",
            "linting": "lint",
            "problems": "Problem",
        },
    )
