"""Roots that are not folders: snapshots, YAML machines, dicts and presets."""

from __future__ import annotations

import os

from pmuscan import limits
from pmuscan.errors import RootError, did_you_mean, near_names
from pmuscan.fileio.files import MemoryFiles, cause_of, decode_text, is_archive, read_file
from pmuscan.fileio.schema import Value, load_document
from pmuscan.roots.capture import Contents, capture
from pmuscan.roots.folders import open_folder
from pmuscan.roots.paths import PRESET
from pmuscan.roots.snapshot import MAGIC, parse_snapshot

_PRESETS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "presets")


def preset_names() -> list[str]:
    return sorted(name.removesuffix(".yaml") for name in os.listdir(_PRESETS) if name.endswith(".yaml"))


def presets() -> dict[str, str]:
    """The names that `preset:NAME` takes, with a line about each."""
    paths = {name: _preset_path(PRESET + name) for name in preset_names()}
    return {name: load_document(_read(path), path, RootError).raw["description"] for name, path in paths.items()}


def relative_to(root: str, file: str) -> str:
    """A root that a file names is relative to that file."""
    return root if root.startswith(PRESET) else os.path.join(os.path.dirname(file), os.path.expanduser(root))


def load_root(root: str | Value, label: str, warnings: list[str]) -> MemoryFiles:
    contents = _describe(root, (), warnings) if isinstance(root, Value) else _load(root, (), warnings)
    files = MemoryFiles(label, contents)
    if clash := next((path for path in contents if files.is_dir(path)), None):
        raise RootError(label, f"{clash} is both a file and a folder")
    return files


def _load(root: str, chain: tuple[str, ...], warnings: list[str]) -> Contents:
    path = _preset_path(root) if root.startswith(PRESET) else root
    if os.path.isdir(path):
        return capture(open_folder(path), warnings.append)
    data = _read(path)
    if is_archive(data) or data.startswith(b"PERFILE2"):
        raise RootError(path, "an archive or a recording; a root is a folder, a snapshot, a YAML machine or a preset")
    text = decode_text(data, path, RootError)
    if text.lstrip()[: len(MAGIC)].lower() == MAGIC:
        return parse_snapshot(text, path)
    document = load_document(data, path, RootError)
    if not isinstance(document.raw, dict):
        raise RootError(path, f"neither a snapshot (which starts with '{MAGIC}') nor a YAML machine (a mapping)")
    return _describe(document, (*chain, os.path.realpath(path)), warnings)


def _describe(document: Value, chain: tuple[str, ...], warnings: list[str]) -> Contents:
    from pmuscan.roots.described import describe

    def load_base(extends: Value) -> Contents:
        base = relative_to(extends.text(), document.path)
        try:
            real = os.path.realpath(_preset_path(base) if base.startswith(PRESET) else base)
        except (RootError, ValueError) as error:
            extends.refuse(str(error))
        if real in chain:
            extends.refuse("a cycle: " + " > ".join(map(os.path.basename, (*chain[chain.index(real) :], real))))
        if len(chain) > limits.NESTING:
            extends.refuse(f"a chain longer than the limit of {limits.NESTING} files")
        if not os.path.exists(real):
            hint = f"; did you mean {PRESET}{extends.text()}?" if extends.text() in preset_names() else ""
            extends.refuse(f"{base}: no such file or folder{hint}")
        return _load(base, chain, warnings)

    return describe(document, load_base)


def _preset_path(root: str) -> str:
    name, known = root.removeprefix(PRESET).lower(), preset_names()
    if name not in known:
        raise RootError(root, f"no such preset; there are {', '.join(known)}{did_you_mean(near_names(name, known, 1))}")
    return os.path.join(_PRESETS, name + ".yaml")


def _read(path: str) -> bytes:
    try:
        return read_file(path, limits.DOCUMENT_BYTES)
    except FileNotFoundError:
        hint = f"; did you mean {PRESET}{path}?" if path in preset_names() else ""
        raise RootError(path, f"no such file or folder{hint}") from None
    except OSError as error:
        raise RootError(path, cause_of(error)) from None
