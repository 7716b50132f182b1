"""A check's report as text: the verdict, the machines by how they answered, and then the reasons."""

from __future__ import annotations

from pmuscan.terminal import BOLD, DIM, GREEN, RED, emit, emit_heading, emit_wrapped
from pmuscan.testing.expectations import label
from pmuscan.testing.folding import fold_machines
from pmuscan.testing.results import CheckReport, CheckResult, results_by_machine

_MARGIN = 5
_NAMES_IF_ALL_PASS = 24
_NAMES_WITH_A_REASON = 6
_REASONS = 3


def print_report(report: CheckReport, *, verbose: bool) -> None:
    by_machine = results_by_machine(report)
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, results in by_machine.items():
        if failed := dict.fromkeys(label(one.kind, one.subject) for one in results if not one.passed):
            alike.setdefault(tuple(failed), []).append(name)
    _print_verdict(report, sum(map(len, alike.values())), sum(map(bool, by_machine.values())))
    if passing := report.passing:
        emit_heading(f"{_machines(len(passing))} {'meets' if len(passing) == 1 else 'meet'} every expectation")
        # Where all pass, the verdict has said all that their names would.
        emit_wrapped(fold_machines(passing, None if verbose or alike else _NAMES_IF_ALL_PASS), _MARGIN, (GREEN, "ok"))
    if alike:
        emit_heading("Machines that fail alike")
    for labels, names in sorted(alike.items(), key=lambda item: len(item[0])):
        emit_wrapped(fold_machines(names), _MARGIN, (RED, "FAIL"))
        emit_wrapped("; ".join(labels), _MARGIN + 2, style=DIM)
    _print_reasons(report, verbose)


def _machines(count: int) -> str:
    return "1 machine" if count == 1 else f"{count} machines"


def _print_verdict(report: CheckReport, failing: int, tested: int) -> None:
    counts = f"{len(report.results) - len(report.failures)} passed, {len(report.failures)} failed"
    machines = _machines(tested)
    if failing:
        emit((RED, "FAIL"), " ", (BOLD, f"on {failing} of {machines}: {counts}"))
    else:
        emit((GREEN, "PASS"), " ", (BOLD, f"on {machines}: {counts}"))


def _print_reasons(report: CheckReport, verbose: bool) -> None:
    expectations: dict[CheckResult, dict[str, list[str]]] = {}
    for failure in sorted(report.failures, key=lambda failure: failure.line or 0):
        reasons = expectations.setdefault(failure._replace(machine="", reason=""), {})
        reasons.setdefault(failure.reason, []).append(failure.machine)
    for one, reasons in expectations.items():
        title = f" ({one.check})" if one.check else ""
        emit_heading(f"{report.path}:{one.line}: {label(one.kind, one.subject)}{title}")
        ranked = sorted(reasons.items(), key=lambda item: -len(item[1]))
        shown = ranked if verbose or len(ranked) <= _REASONS + 1 else ranked[:_REASONS]
        for reason, names in shown:
            emit_wrapped(f"{fold_machines(names, None if verbose else _NAMES_WITH_A_REASON)}: {reason}", 4, "  -")
        if rest := [name for _, names in ranked[len(shown) :] for name in names]:
            emit_wrapped(f"other reasons on {_machines(len(rest))}; --verbose gives them all", 4, "  -")
