"""Roots that are not folders: snapshots, YAML machines, dicts and presets."""

import contextlib
import os

from pmuscan import limits
from pmuscan.errors import InputError, RootError
from pmuscan.fileio.documents import load_document
from pmuscan.fileio.files import MemoryFiles, blaming, decode_text, is_archive, read_file
from pmuscan.fileio.located import DocValue
from pmuscan.roots.capture import Contents, capture
from pmuscan.roots.paths import MODEL, ORIGIN, PRESET, Modeller, Origin, folder_sources, open_folder
from pmuscan.roots.snapshot import MAGIC, parse_snapshot
from pmuscan.wording import did_you_mean, near_names

_PRESETS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "presets")


def preset_names() -> list[str]:
    return sorted(name.removesuffix(".yaml") for name in os.listdir(_PRESETS) if name.endswith(".yaml"))


def presets() -> dict[str, str]:
    """The names that `preset:NAME` takes, with a line about each."""
    paths = {name: _preset_path(PRESET + name) for name in preset_names()}
    return {name: load_document(_read(path), path, RootError).raw["description"] for name, path in paths.items()}


def relative_to(root: str, file: str) -> str:
    """A root that a file names is relative to that file."""
    return root if root.startswith((PRESET, MODEL)) else os.path.join(os.path.dirname(file), os.path.expanduser(root))


class Loader:
    """Reads one root, with all that it extends."""

    def __init__(self, model: Modeller) -> None:
        self._model = model
        self.warnings: list[InputError | str] = []
        self.sources: list[str] = []

    def files(self, root: str | DocValue, label: str) -> MemoryFiles:
        contents = self._describe(root, (), "description") if isinstance(root, DocValue) else self._load(root, ())
        files = MemoryFiles(label, contents)
        if clash := next((path for path in contents if files.is_dir(path)), None):
            raise RootError(label, f"{clash} is both a file and a folder")
        return files

    def _load(self, root: str, chain: tuple[str, ...]) -> Contents:
        if root.startswith(MODEL) and not os.path.exists(root):
            description = self._model(root.removeprefix(MODEL), self.warnings.append)
            return self._describe(DocValue(description, root, RootError), (), "model")
        is_preset = root.startswith(PRESET)
        path = _preset_path(root) if is_preset else root
        if os.path.isdir(path):
            folder = open_folder(path)
            self.sources += folder_sources(folder)
            return capture(folder, self.warnings.append)
        self.sources.append(path)
        data = _read(path)
        if is_archive(data) or data.startswith(b"PERFILE2"):
            kinds = "a folder, a snapshot, a YAML machine or a preset"
            raise RootError(path, f"an archive or a recording; a root is {kinds}")
        text = decode_text(data, path, RootError)
        if text.lstrip()[: len(MAGIC)].lower() == MAGIC:
            return parse_snapshot(text, path)
        document = load_document(data, path, RootError)
        if not isinstance(document.raw, dict):
            raise RootError(path, f"neither a snapshot (which starts with '{MAGIC}') nor a YAML machine (a mapping)")
        return self._describe(document, (*chain, os.path.realpath(path)), "kernel" if is_preset else "description")

    def _describe(self, document: DocValue, chain: tuple[str, ...], origin: Origin) -> Contents:
        from pmuscan.roots.described import describe

        document = document.apart()
        contents = describe(document, lambda extends: self._base(extends, chain))
        self.warnings += document.warnings
        if origin != "kernel":
            contents[ORIGIN] = origin.encode()
        return contents

    def _base(self, extends: DocValue, chain: tuple[str, ...]) -> Contents:
        base = relative_to(extends.text(), extends.path)
        try:
            if base.startswith(MODEL):
                return self._load(base, chain)
            real = os.path.realpath(_preset_path(base) if base.startswith(PRESET) else base)
        except (RootError, ValueError) as error:
            extends.refuse(str(error))
        if real in chain:
            extends.refuse("a cycle: " + " > ".join(map(os.path.basename, (*chain[chain.index(real) :], real))))
        if len(chain) > limits.NESTING:
            extends.refuse(f"a chain longer than the limit of {limits.NESTING} files")
        if not os.path.exists(real):
            extends.refuse(f"{base}: no such file or folder{_preset_hint(extends.text())}")
        return self._load(base, chain)


def _preset_path(root: str) -> str:
    name, known = root.removeprefix(PRESET).lower(), preset_names()
    if name not in known:
        raise RootError(root, f"no such preset; there are {', '.join(known)}{did_you_mean(near_names(name, known, 1))}")
    return os.path.join(_PRESETS, name + ".yaml")


def _read(path: str) -> bytes:
    with blaming(path, RootError), contextlib.suppress(FileNotFoundError):
        return read_file(path, limits.DOCUMENT_BYTES)
    raise RootError(path, f"no such file or folder{_preset_hint(path)}")


def _preset_hint(name: str) -> str:
    return did_you_mean([PRESET + name] if name in preset_names() else [])
