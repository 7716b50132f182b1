"""Testing against fake machines: check, diff and lint. docs/ci.md is the guide."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pmuscan.lazy import lazy_names

if TYPE_CHECKING:
    from pmuscan.testing.checkfile import check
    from pmuscan.testing.differences import Change, diff
    from pmuscan.testing.linter import lint
    from pmuscan.testing.problems import Problem
    from pmuscan.testing.results import CheckReport, CheckResult

__all__ = ["Change", "CheckReport", "CheckResult", "Problem", "check", "diff", "lint"]

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_names(
        globals(),
        {
            "checkfile": "check",
            "differences": "Change diff",
            "linter": "lint",
            "problems": "Problem",
            "results": "CheckReport CheckResult",
        },
    )
