"""pytest fixtures that build fake machines, and one that counts a function and can fail a test that got slower.

Nothing else of pmuscan is imported until a test or an option asks for it.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, cast

import pytest

import pmuscan

if TYPE_CHECKING:
    from pathlib import Path

    from pmuscan.count.counter import Counter
    from pmuscan.machine import Machine
    from pmuscan.report.reports import Report
    from pmuscan.roots.root import RootSource

MARKER = "pmuscan_machines"
_COUNT = "pmuscan_count"  # the fixture, its marker, and the user property in which a test's counts leave its process
_DEFAULT_EVENT = "instructions:u"
_DEFAULT_CALLS = {"warmup": 3, "repeats": 5}  # Python adapts a function's code during its first calls


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("pmuscan", f"counting functions with the fixture {_COUNT}").addoption
    add("--pmuscan-event", metavar="SPECS", action="append", help=f"the events to count (default: {_DEFAULT_EVENT})")
    add("--pmuscan-save", metavar="FILE", help="save the counts of all tests")
    add("--pmuscan-compare", metavar="FILE", help="compare the counts with those that --pmuscan-save saved")
    add("--pmuscan-fail-above", metavar="NAME=PERCENT%", action="append", help="fail a test whose count rose by more")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # before any conftest has run, or output is captured
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    """Counts that outlive the process must not depend on its chances, which only Python's start can settle."""
    options = early_config.known_args_namespace
    is_pytest = f"/{sys.argv[0]}".endswith(("/pytest", "/py.test", "/pytest/__main__.py"))
    is_outermost = list(early_config.invocation_params.args) == sys.argv[1:]
    if (options.pmuscan_save or options.pmuscan_compare) and is_pytest and is_outermost:
        from pmuscan.testing.function_counts import steady_environment

        if (environment := steady_environment()) != dict(os.environ):
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(*roots, **options): run the test on each machine, as the fixture pmuscan_machine"
    )
    config.addinivalue_line("markers", f"{_COUNT}(warmup=3, repeats=5): how often the fixture {_COUNT} calls")
    config.pluginmanager.register(_CountingSession(config), _COUNT)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker(MARKER)
    if marker is None:
        return
    from pmuscan.roots.stored import preset_names

    if "pmuscan_machine" not in metafunc.fixturenames:
        pytest.fail(
            f"{metafunc.definition.name} has the marker {MARKER} but no argument pmuscan_machine", pytrace=False
        )
    roots = marker.args or [f"preset:{name}" for name in preset_names()]
    ids = [
        os.path.basename(root).removeprefix("preset:").removeprefix("cpu:") if _is_path(root) else f"machine{at}"
        for at, root in enumerate(roots)
    ]
    metafunc.parametrize("pmuscan_machine", [(root, marker.kwargs) for root in roots], ids=ids, indirect=True)


@pytest.fixture
def pmuscan_build(tmp_path: Path, request: pytest.FixtureRequest) -> Callable[..., Machine]:
    """Builds a machine in tmp_path from a root's name, YAML text or a dict. `machine.path` is its tree."""
    from pmuscan.errors import RootError
    from pmuscan.fileio.located import DocValue
    from pmuscan.fileio.yamltext import parse_yaml
    from pmuscan.machine import Machine, modeller, open_catalogs, scan
    from pmuscan.roots.root import open_described, open_root
    from pmuscan.roots.stored import relative_to

    numbers = itertools.count()
    test_file = str(request.path)

    def build(root: RootSource, **options: Any) -> Machine:
        model = modeller(open_catalogs((), builtin=True, user_catalogs=False))
        if isinstance(root, str | os.PathLike) and _is_path(root):
            path = os.fspath(root)
            beside = relative_to(path, test_file)
            source = open_root(beside if os.path.exists(beside) else path, model)
        else:
            raw = parse_yaml(root, test_file, RootError) if isinstance(root, str) else root
            source = open_described(DocValue(raw, test_file, RootError), test_file, model)
        tree = tmp_path / f"machine{next(numbers)}"
        Machine(source, [], options.pop("cpuid", None)).write_tree(tree)
        # Without the user's catalogs, a laptop and CI agree.
        machine = scan(tree, **{"user_catalogs": False, **options})
        for warning in source.warnings:
            machine.hardware.warn(str(warning))
        return machine

    return build


@pytest.fixture
def pmuscan_machine(request: pytest.FixtureRequest, pmuscan_build: Callable[..., Machine]) -> Machine:
    """The machine that this run of a test with the pmuscan_machines marker is for."""
    if not hasattr(request, "param"):
        pytest.fail(f"pmuscan_machine needs the marker @pytest.mark.{MARKER}", pytrace=False)
    root, options = request.param
    return pmuscan_build(root, **options)


def _is_path(root: object) -> bool:
    return isinstance(root, os.PathLike) or (isinstance(root, str) and "\n" not in root and ": " not in root)


@pytest.fixture
def pmuscan_count(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """pmuscan_count(function, *args, **keywords) calls the function several times, counts it, and gives its result."""
    marker = request.node.get_closest_marker(_COUNT)
    calls = _DEFAULT_CALLS | (marker.kwargs if marker else {})
    is_valid = calls.keys() == _DEFAULT_CALLS.keys() and all(isinstance(number, int) for number in calls.values())
    if (marker and marker.args) or not is_valid or calls["warmup"] < 0 or calls["repeats"] < 1:
        pytest.fail(f"the marker {_COUNT} takes warmup=N, from 0, and repeats=N, from 1", pytrace=False)
    session: _CountingSession = request.config.pluginmanager.getplugin(_COUNT)
    numbers = itertools.count(1)

    def count(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        from pmuscan.testing.function_counts import count_calls, gate_failures

        call = functools.partial(function, *args, **keywords)
        place = request.node.nodeid + (f" #{number}" if (number := next(numbers)) > 1 else "")
        if isinstance(counter := session.open_counter(), str):
            result, failures = call(), [f"nothing was measured, so the gate is not passed: {counter}"]
            request.node.user_properties.append((_COUNT, counter))
        else:
            with contextlib.closing(counter):
                counter(function)  # refuses one that does its work after the call
                result, report = count_calls(counter, call, place, **calls)
            failures = list(gate_failures(session.saved, report, session.gates)) if session.saved else []
            request.node.user_properties.append((_COUNT, report.to_dict()))
        if session.gates and failures:
            pytest.fail("\n".join(failures), pytrace=False)
        return result

    return count


class _CountingSession:
    """The options of counting, and what the tests counted. With pytest-xdist, the workers' counts arrive here too."""

    def __init__(self, config: pytest.Config) -> None:
        self.saved: Report | None = None
        self.gates: list[tuple[str, float]] = []
        self._config = config
        self._machine: Machine | None = None
        self._outcomes: list[dict[str, Any] | str] = []  # a report's JSON, or why there is none
        self._notes: list[str] = []
        # A test may change the folder.
        self._save, self._compare = (
            path and os.path.abspath(os.path.expanduser(path))
            for path in (config.option.pmuscan_save, config.option.pmuscan_compare)
        )
        if self._compare:
            from pmuscan.report.comparison import read_report
            from pmuscan.report.difference import parse_gate

            try:
                self.saved = read_report(self._compare)
                self.gates = list(map(parse_gate, config.option.pmuscan_fail_above or ()))
            except pmuscan.PmuscanError as error:
                raise pytest.UsageError(str(error)) from None
        elif config.option.pmuscan_fail_above:
            raise pytest.UsageError("--pmuscan-fail-above needs the earlier counts; name them with --pmuscan-compare")

    def open_counter(self) -> Counter | str:
        """Or why the events cannot be counted."""
        from pmuscan.machine import scan

        try:
            self._machine = self._machine or scan()
            return self._machine.count(*self._config.option.pmuscan_event or [_DEFAULT_EVENT])
        except pmuscan.PmuscanError as error:
            return str(error)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            self._outcomes += (cast(Any, value) for name, value in report.user_properties if name == _COUNT)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workerinput") or self._config.option.collectonly:
            return
        if self.gates and not self._outcomes:
            self._fail(session, f"no test used the fixture {_COUNT}, so the gate is not passed")
        if not self._save:
            return
        from pmuscan.fileio.atomic import atomic_file
        from pmuscan.fileio.jsontext import json_text

        if (report := self._report()) is None:
            self._notes.append(f"{self._save} is not written, as nothing was measured")
        elif session.exitstatus and self._save == self._compare:  # or a second try would pass the gate
            self._notes.append(f"{self._save} is not replaced, as the tests did not pass")
        else:
            try:
                with atomic_file(self._save, overwrite=True) as output:
                    output.write(json_text(report.to_dict()).encode())
                self._notes.append(f"saved in {self._save}")
            except pmuscan.PmuscanError as error:
                self._fail(session, str(error))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._outcomes and not self._notes:
            return
        from pmuscan.terminal import printable
        from pmuscan.testing.function_counts import summary_lines

        lines = list(summary_lines(self.saved, report)) if (report := self._report()) else []
        lines += (
            f"not measured: {why}" for why in dict.fromkeys(one for one in self._outcomes if isinstance(one, str))
        )
        terminalreporter.section("pmuscan")
        for line in (*lines, *self._notes):
            terminalreporter.line(printable(line))

    def _report(self) -> Report | None:
        from pmuscan.testing.function_counts import joined

        reports = [pmuscan.Report.from_dict(outcome) for outcome in self._outcomes if isinstance(outcome, dict)]
        return joined(reports) if reports else None

    def _fail(self, session: pytest.Session, cause: str) -> None:
        self._notes.append(f"error: {cause}")
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
