import ast
import collections
import graphlib
import importlib
import subprocess
import sys

import grimp
import pytest
from support import ARM, PROJECT, SERVER, event, write_files

HEAVY = {
    "yaml", "regex", "psutil", "fastapi", "uvicorn", "pydantic", "zstandard", "pytest", "dataclasses", "pathlib",
    "inspect", "difflib", "shutil", "subprocess", "tarfile", "tempfile", "urllib", "http", "ssl", "hashlib", "ctypes",
    "xml", "logging", "importlib.metadata", "pmuscan.perfdata", "pmuscan.server", "pmuscan.testing", "pmuscan.live",
}  # fmt: skip


def loaded_by(code):
    """Without `site`, so that what an editable install loads does not hide anything."""
    program = f"import sys; sys.path.insert(0, {str(PROJECT)!r})\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-S", "-c", program], capture_output=True, text=True, check=True).stderr.split()
    )


def test_importing_the_package_loads_almost_nothing():
    modules = loaded_by("import pmuscan")
    assert not modules & (HEAVY | {"argparse", "json", "pmuscan.machine"})


@pytest.mark.parametrize("args", [["list"], ["list", "--json"], ["encode", "instructions:u"]])
@pytest.mark.parametrize("root", [SERVER, ARM])
def test_the_common_commands_load_nothing_heavy(tmp_path, args, root):
    table = write_files(tmp_path, {"t.json": [event("mine")]}) / "t.json"
    words = [*args, "--root", str(root), "--catalog", str(table)]
    loads = f"from pmuscan.cli.main import main; assert main({words!r}) == 0"
    assert not loaded_by(loads) & HEAVY


ONLY_FOR_OTHERS = (
    "catalog.dialects", "catalog.facts", "catalog.fields", "count", "hardware.cpus", "metrics", "plan", "report",
    "resolve.selectors", "sysfs.topology",
)  # fmt: skip


@pytest.mark.parametrize(
    ("args", "spared"),
    [
        (["list", "--json"], "pmuscan.abi.attr pmuscan.spec"),
        (["encode", "mine"], "json pmuscan.views pmuscan.resolve.listing pmuscan.spec.syntax pmuscan.spec.groups"),
        (["encode", "mine"], "pmuscan.spec.rules"),
    ],
)
def test_with_a_warm_cache_they_load_only_what_they_use(tmp_path, args, spared):
    table = write_files(tmp_path, {"t.json": [event("mine")]}) / "t.json"
    words = [*args, "--root", str(SERVER), "--catalog", str(table)]
    _, warm = (loaded_by(f"from pmuscan.cli.main import main; assert main({words!r}) == 0") for _ in range(2))
    assert not warm & {*spared.split(), "textwrap", "fnmatch", *(f"pmuscan.{name}" for name in ONLY_FOR_OTHERS)}


@pytest.mark.parametrize("name", ["pmuscan", "pmuscan.testing", "pmuscan.catalogs", "pmuscan.perfdata"])
def test_every_public_name_exists_and_is_documented(name):
    module = importlib.import_module(name)
    docs = "".join(path.read_text() for path in (PROJECT / "docs").glob("*.md"))
    assert [public for public in module.__all__ if getattr(module, public) is None or public not in docs] == []


def test_no_modules_import_each_other_even_for_type_checking():
    """import-linter's layers hold between packages; this holds inside them too."""
    graph = grimp.build_graph("pmuscan", cache_dir=None)
    # The package's own __init__ names everything public, and loads it only on first use.
    imports = {module: graph.find_modules_directly_imported_by(module) - {"pmuscan"} for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_every_package_has_a_test_folder():
    packages = {path.parent.name for path in (PROJECT / "pmuscan").glob("*/__init__.py")}
    assert packages - {path.parent.name for path in (PROJECT / "tests").glob("*/test_*.py")} == set()


def test_no_two_public_looking_classes_share_a_name():
    trees = (ast.parse(path.read_text()) for path in (PROJECT / "pmuscan").rglob("*.py"))
    names = collections.Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
