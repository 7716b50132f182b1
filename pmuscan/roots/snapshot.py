"""The snapshot format: a machine's files as one ASCII text. docs/machines.md describes it."""

import re

from pmuscan import limits
from pmuscan.abi.pmunames import natural_key
from pmuscan.errors import RootError
from pmuscan.roots.paths import CPUS, DEVICES, TRACEFS, path_problem

MAGIC = "pmuscan-snapshot"
FORMAT = 1
_END = "[end]"

_SECTION = re.compile(rf"{DEVICES}/[^/]+|{CPUS}/cpu\d+|{CPUS}|{TRACEFS[0]}/events/[^/]+|[^/]+")
_ODD_IN_NAMES = re.compile(r"[^!-~]|[\\=\[\]|#]")
_ODD_IN_VALUES = re.compile(r"[^ -~\t]|\\|^[ \t]|[ \t]$")
_PLAIN_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)  # has no escape, and cannot leave its folder
_ESCAPE = re.compile(r"\\x([0-9a-fA-F]{2})")


def snapshot_text(contents: dict[str, bytes]) -> str:
    sections: dict[str, dict[str, bytes]] = {}
    for path, data in contents.items():
        found = _SECTION.match(path)
        if found and path != DEVICES + "/":
            files = sections.setdefault(found[0], {})
            if not path.endswith("/"):
                files[path[found.end() + 1 :]] = data
    lines = [f"{MAGIC} {FORMAT}"]
    for section in sorted(sections, key=_order):
        lines += ["", f"[{_name(section)}]"]
        for name in sorted(sections[section], key=_order):
            values = [_escape(_ODD_IN_VALUES, line) for line in sections[section][name].split(b"\n")]
            if len(values) == 1:
                lines.append(f"{_name(name)} = {values[0]}".rstrip())
            else:
                lines += [f"{_name(name)} =", *(f"  | {value}".rstrip() for value in values)]
    return "\n".join([*lines, "", _END, ""])


def parse_snapshot(text: str, path: str) -> dict[str, bytes]:
    lines = text.lstrip().replace("\r\n", "\n").replace("\r", "\n").split("\n")
    _check_format(lines[0], path)
    files = {DEVICES + "/": b""}
    long_values: dict[str, list[bytes]] = {}
    section, last, ended = None, None, False
    for number, line in enumerate(map(str.strip, lines[1:]), 2):
        if not line or line[0] == "#":
            continue
        if ended:
            raise RootError(path, f"text after {_END}", number)
        if line == _END:
            ended = True
        elif line[0] == "|" and last is not None:
            parts = long_values.setdefault(last, [files[last]] if files[last] else [])
            parts.append(_unescape(line[1:].removeprefix(" ")))
        elif line[0] == "[" and line[-1] == "]":
            section, last = _checked(_unescape_name(line[1:-1]), path, number), None
            files[section + "/"] = b""
        elif "=" in line and section is not None:
            name, _, value = line.partition("=")
            name = name.rstrip()
            last = f"{section}/{name}"
            if not _PLAIN_NAME.fullmatch(name) or last.count("/") > limits.NESTING:
                last = _checked(f"{section}/{_unescape_name(name)}", path, number)
            if last in files:
                raise RootError(path, f"{last} is given twice", number)
            files[last] = _unescape(value.lstrip())
        else:
            raise RootError(path, f"expected [folder], `name = value` or `| more`, not '{line[:40]}'", number)
        if len(files) > limits.MACHINE_FILES:
            raise RootError(path, f"more files than the limit of {limits.MACHINE_FILES}", number)
    if not ended:
        raise RootError(path, f"cut short: it does not end with {_END}", len(lines))
    return files | {name: b"\n".join(parts) for name, parts in long_values.items()}


def _check_format(line: str, path: str) -> None:
    found = re.fullmatch(rf"{MAGIC} +([0-9]{{1,9}})", line.strip(), re.IGNORECASE)
    if not found or not int(found[1]):
        raise RootError(path, f"expected '{MAGIC} {FORMAT}', not '{line[:40]}'", 1)
    if int(found[1]) > FORMAT:
        raise RootError(path, f"snapshot format {found[1]} is from a newer pmuscan; this one reads up to {FORMAT}", 1)


def _checked(file: str, path: str, line: int) -> str:
    if problem := path_problem(file):
        raise RootError(path, problem, line)
    return file


def _order(name: str) -> tuple[bool, str, str]:
    return "/" in name, natural_key(name), name


def _name(name: str) -> str:
    return _escape(_ODD_IN_NAMES, name.encode(errors="surrogateescape"))


def _escape(odd: re.Pattern[str], data: bytes) -> str:
    return odd.sub(lambda char: f"\\x{ord(char[0]):02x}", data.decode("latin-1"))


def _unescape(text: str) -> bytes:
    data = text.encode(errors="replace")
    if "\\" not in text:
        return data
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), data.decode("latin-1")).encode("latin-1")


def _unescape_name(text: str) -> str:
    return _unescape(text).decode(errors="surrogateescape")
