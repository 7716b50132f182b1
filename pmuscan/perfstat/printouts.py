"""What `perf stat` printed, as rows: its text, -x and -j forms, in any locale. This knows no machine."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_LONGEST_ROW = 2048  # a longer line is the measured program's own output
_NO_COUNT = "<not counted>|<not supported>"
# What glibc's locales put between digits. U+FFFD stands for such a mark in an encoding other than UTF-8.
_MARKS = ",.'\u2019\u00a0\u2009\u202f\u066b\u066c\ufffd"
_GROUPED = rf"\d{{1,20}}(?:[{_MARKS}]\d{{1,9}}| \d{{3}}(?!\d)){{0,10}}"
_DECIMAL = r"\d{1,24}(?:[.,\u066b]\d{1,9})?"
_ESCAPE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_HEADER = re.compile(r"\s*Performance counter stats for (?:'(system wide)'|'CPU\(s\) ([\d,-]+)')?")
_CLOCK = re.compile(rf"\s*({_DECIMAL})(?: \+- \S+)? seconds (time elapsed|user|sys)\b")
_CLOCK_NAMES = {"time elapsed": "duration_time", "user": "user_time", "sys": "system_time"}
_SHARE = re.compile(rf"[(\[] *({_DECIMAL})%[)\]]\s*$")
_REMARKS = re.compile(rf"#.*|\( *\+-.*|{_SHARE.pattern}")
_SEPARATOR = re.compile(rf"(?=([^\w.]{{1,4}}?)\d+\1{_DECIMAL}(?:\1|$))")
_LIKE_A_ROW = re.compile(r'"counter-value"|[A-Za-z/]([,;\t])[\d.,+E ]{1,30}\1\d+[.,]\d\d(?:\1|$)')
_JSON_PAIR = re.compile(r'"([\w-]+)"\s*:\s*(?:"([^"]*)"|([^\s,}]+(?:,\d+)?))')
_JSON_PLACES = ("core", "cache", "cluster", "die", "socket", "node", "thread")


def _prefix(gap: str) -> str:
    """The interval and the place. A socket, core or the like is followed by the number of its CPUs."""
    return (
        rf"\s*(?:(?P<time>\d+\.\d{{9}}){gap}|summary{gap})?"
        rf"(?:(?P<cpu>CPU\d+){gap}|(?P<area>[SN]-?\d[-\w]*){gap}(?:\d+{gap})?|(?P<thread>\S.{{0,40}}?-\d+){gap})??"
    )


_TEXT_PREFIX = _prefix(r"[ \t]+")
_TEXT_ROW = re.compile(
    rf"{_TEXT_PREFIX}(?P<count>{_NO_COUNT}|{_GROUPED})(?: (?P<unit>\S+)(?=\s+\w))?\s+(?P<event>\w\S*)"
    r"(?: \[(?P<pmu>\w+)\]| \((?P<old_unit>msec)\))?(?:\s+(?P<cgroup>\S+))?"
)


@functools.lru_cache(maxsize=32)
def _separated_row(separator: str) -> re.Pattern[str]:
    gap = re.escape(separator)
    return re.compile(
        rf"{_prefix(gap)}(?P<count>{_NO_COUNT}|{_DECIMAL}){gap}(?P<unit>(?!\d)(?:(?!{gap}).)*){gap}"
        rf"(?P<event>\w.*?)(?: \[(?P<pmu>\w+)\])?(?:{gap}(?P<variance>{_DECIMAL})%)?"
        rf"{gap}(?P<runtime>\d{{1,24}}){gap}(?P<share>{_DECIMAL})(?:{gap}.*)?"
    )


class PrintedRow(NamedTuple):
    line: int
    event: str
    value: float | None  # as printed: scaled for multiplexing and by the event's scale
    unit: str = ""
    place: str | None = None
    running: float = 1.0
    runtime: float | None = None  # seconds on a counter, summed over CPUs; the text form does not tell
    time: float | None = None  # the end of its interval
    pmu: str | None = None  # where perf wrote `name [pmu]`
    is_supported: bool = True
    is_mean: bool = False  # of -r; in the text form, the header tells


@dataclass
class Printout:
    """One run, or one interval."""

    rows: list[PrintedRow] = field(default_factory=list)
    clocks: dict[str, float] = field(default_factory=dict)  # seconds, under the names that formulas use
    time: float | None = None
    has_header: bool = False
    is_task: bool | None = None  # only the text form's header tells
    cpu_list: str | None = None  # of -C
    is_mean: bool = False
    damaged_lines: list[int] = field(default_factory=list)  # they look like rows, but cannot be read


def read_printouts(lines: Iterable[str]) -> Iterator[Printout]:
    """Lines that are not perf's are passed over. So is the summary after intervals, which repeats them."""
    for printout in _split(lines):
        if any(row.runtime is not None for row in printout.rows):  # the others are the measured program's lines
            printout.rows = [row for row in printout.rows if row.runtime is not None]
        if printout.rows or printout.damaged_lines:
            yield printout


def _split(lines: Iterable[str]) -> Iterator[Printout]:
    current = Printout()
    for number, whole in enumerate(lines, 1):
        line = _ESCAPE.sub("", whole).strip("\r\n\ufeff") if len(whole) <= _LONGEST_ROW else ""
        in_intervals = current.time is not None
        if line.startswith("# started on"):
            yield current
            current = Printout()
        elif (header := _HEADER.match(line)) and not in_intervals:
            if current.has_header or any(row.runtime is not None for row in current.rows):
                yield current
            current = Printout(has_header=True, is_task=not any(header.groups()), cpu_list=header[2])
            current.is_mean = line.rstrip().endswith(" runs):")
        elif clock := _CLOCK.match(line):
            if not in_intervals:
                current.clocks[_CLOCK_NAMES[clock[2]]] = _decimal(clock[1])
        elif row := _row(number, line):
            if row.time is not None and row.time != current.time:
                if in_intervals or current.has_header:
                    yield current
                start = current.time if current.time is not None and current.time < row.time else 0.0
                current = Printout(clocks={"duration_time": row.time - start}, time=row.time)
            if row.time == current.time and (in_intervals or row.time is not None or not current.clocks):
                current.rows.append(row)
        elif current.rows and (share := _continued_share(line)) is not None:
            current.rows[-1] = current.rows[-1]._replace(running=share)
        elif _LIKE_A_ROW.search(line):
            current.damaged_lines.append(number)
    yield current


def _row(number: int, line: str) -> PrintedRow | None:
    if line.lstrip().startswith("{"):
        return _json_row(number, line)
    if found := _TEXT_ROW.fullmatch(_REMARKS.sub("", line).rstrip()):
        shares = _SHARE.findall(line)
        return _built(number, found.groupdict("") | {"count": _ungrouped(found["count"]), "share": "".join(shares)})
    line = line.replace('"', "")  # perf quotes nothing, but a spreadsheet does
    for separator in (mark[1] for mark in _SEPARATOR.finditer(line)):
        if found := _separated_row(separator).fullmatch(line):
            return _built(number, _with_cgroup(found.groupdict(""), separator))
    return None


def _with_cgroup(parts: dict[str, str], separator: str) -> dict[str, str]:
    """A cgroup follows the event, whose own terms and modifiers may hold the separator."""
    if separator not in parts["event"] or separator == ":":
        return parts
    split = re.fullmatch(rf"([^/]+?(?:/[^/]*/\w*)?){re.escape(separator)}(.*)", parts["event"])
    return parts | {"event": split[1], "cgroup": split[2]} if split else parts


def _json_row(number: int, line: str) -> PrintedRow | None:
    """By pairs, as perf's JSON is not always valid: it writes the locale's decimal comma, and a bare nan."""
    pairs = {key: quoted or bare for key, quoted, bare in _JSON_PAIR.findall(line)}
    count = pairs.get("counter-value", "")
    if not line.rstrip().endswith("}") or not pairs.get("event") or not re.fullmatch(f"{_NO_COUNT}|{_DECIMAL}", count):
        return None
    event, _, pmu = pairs["event"].removesuffix("]").partition(" [")
    numbers = {"time": "interval", "runtime": "event-runtime", "share": "pcnt-running"}
    parts = {name: pairs[key] for name, key in numbers.items() if re.fullmatch(_DECIMAL, pairs.get(key, ""))}
    place = f"CPU{pairs['cpu']}" if "cpu" in pairs else next(filter(None, map(pairs.get, _JSON_PLACES)), "")
    parts |= {"count": count, "event": event, "pmu": pmu, "area": place}
    return _built(number, parts | {name: pairs.get(name, "") for name in ("unit", "cgroup", "variance")})


def _built(number: int, parts: dict[str, str]) -> PrintedRow:
    count = parts["count"]
    value = None if count.startswith("<") else _decimal(count)
    time, runtime, share = (_decimal(parts[key]) if parts.get(key) else None for key in ("time", "runtime", "share"))
    return PrintedRow(
        number,
        parts["event"],
        value,
        parts["unit"] or parts.get("old_unit", ""),
        " ".join(filter(None, map(parts.get, ("cpu", "area", "thread", "cgroup")))) or None,
        0.0 if value is None else 1.0 if share is None else min(share / 100, 1.0),
        None if runtime is None else runtime / 1e9,
        time,
        parts["pmu"] or None,
        count != "<not supported>",
        bool(parts.get("variance")),
    )


def _continued_share(line: str) -> float | None:
    """Where an event has several metrics beside it, its share of time stands after the last of them."""
    start, mark, _ = line.partition("#")
    share = _SHARE.search(line)
    return min(_decimal(share[1]) / 100, 1.0) if mark and share and re.fullmatch(_TEXT_PREFIX, start) else None


def _ungrouped(count: str) -> str:
    """A locale's last group has three or four digits, and perf prints two or six decimals, so no locale is needed."""
    if count.startswith("<"):
        return count
    *groups, last = re.split(r"\D", count)
    return "".join(groups) + ("." if groups and len(last) not in (3, 4) else "") + last


def _decimal(text: str) -> float:
    return float(text.replace(",", ".").replace("\u066b", "."))
