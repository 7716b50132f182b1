"""pytest fixtures that build fake machines. Nothing else of pmuscan is imported until a test asks for one."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pathlib import Path

    from pmuscan.machine import Machine
    from pmuscan.roots.root import RootSource

MARKER = "pmuscan_machines"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(*roots, **options): run the test on each machine, as the fixture pmuscan_machine"
    )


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
