"""What `perf stat` printed, as rows: its text, -x and -j forms, in any locale. This knows no machine.

The measured program writes to the same stream, so its lines lie among perf's, and a row may follow its last word.
"""

import functools
import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

NOT_COUNTED, NOT_SUPPORTED = "<not counted>", "<not supported>"
_LONGEST_ROW = 2048  # of a longer line, the start is the measured program's own output
_NO_COUNT = f"{NOT_COUNTED}|{NOT_SUPPORTED}"
# What glibc's locales put between digits. U+FFFD stands for such a mark in an encoding other than UTF-8.
_MARKS = ",.'\u2019\u00a0\u2009\u202f\u066b\u066c\ufffd"
_GROUPED = rf"[0-9]{{1,20}}(?:[{_MARKS}][0-9]{{1,9}}| [0-9]{{3}}(?![0-9])){{0,10}}"
_DECIMAL = r"[0-9]{1,24}(?:[.,\u066b][0-9]{1,9})?"
_TIME = r"[0-9]{1,10}\.[0-9]{9}"
# A CPU; a socket, core or the like, which the number of its CPUs follows; or a thread, whose name is any text.
_PLACE = r"(CPU\d+|(?P<area>S-?\d+(?:-[A-Z]+-?\d+)*|N\d+)|(?!\s)[^\x1b\ufeff]{0,64}?-\d+)"
# By their keys in -j.
_KINDS = {
    "cpu": r"CPU\d+", "node": r"N\d+", "socket": r"S-?\d+", "die": r"S-?\d+-D-?\d+", "core": r"S.*\d-C-?\d+",
    "cluster": r"S.*\d-CLS-?\d+", "cache": r"S.*\d-ID\d+", "thread": "(?s).+",
}  # fmt: skip

# The patterns are compiled on first use, as a file needs only those of its own form.
_pattern = functools.lru_cache(maxsize=64)(re.compile)
_ESCAPE = r"\x1b\[[\d;?]*[A-Za-z]"
_HEADER = r"Performance counter stats for (?:'(system wide)'|'CPU\(s\) ([\d,-]+)')?"
_CLOCK = rf"\s*({_DECIMAL})(?: \+- \S+)? seconds (time elapsed|user|sys)\b"
_CLOCK_NAMES = {"time elapsed": "duration_time", "user": "user_time", "sys": "system_time"}
_SHARE = rf"[(\[] *({_DECIMAL})%[)\]]$"
_METRIC_AMONG_TABS = r"\t{3}[-\d.,]+\t[^\t]+$"  # in -x, but it would pass for a row of text
_SEPARATOR = rf"(?=([^\w.]{{1,4}}?)\d+\1{_DECIMAL}(?:\1|$))"
_JSON_PAIR = r'"([\w-]+)"\s*:\s*(?:"(.*?)"(?=\s*(?:,\s*"[\w-]+"\s*:|}$))|([^\s,}]+(?:,\d+)?))'
_TEXT_PREFIX = rf"\s*(?:({_TIME})\s+)?(?:{_PLACE}\s+(?(area)(?:\d+\s+)?))?"
_TEXT_ROW = (
    rf"{_TEXT_PREFIX}(?!{_TIME})({_NO_COUNT}|{_GROUPED})(?: ([^\s#]+)(?=\s+\w))?\s+((?=\S*[A-Za-z])\w\S*)"
    r"(?: \[(\w+)\]| \((msec)\))?(?:\s+([^\s#(\[]\S*))?(\s+(?:#|[(\[] *[+\d]).*)?"
)
_LIKE_A_ROW = "|".join((
    rf'"counter-value"|{_NO_COUNT}',
    r"\d(?:[ \t]{2,}|\t| (?:msec|ns|Joules|MiB) +)[A-Za-z]\S*(?:$|\s+(?:#|\(\s*[+\d]))",  # the text form
    rf"(?<!\d){_TIME}\W+(?:CPU\d+\W+)?\d[\d{_MARKS}]*$",  # an interval's row, cut after its count
    r"\d\"?( ?[,;\t|]{1,2} ?)(?:msec|ns|Joules|MiB)?\1\"?[A-Za-z]",  # the start of a row of -x
    r"[A-Za-z/]([,;\t|])[\d.,+E ]{1,30}\2\d+[.,]\d\d(?:\2|$)",  # and its end
))  # fmt: skip
_decode_json = json.JSONDecoder(parse_float=str, parse_int=str).decode


class PrintedRow(NamedTuple):
    """The first five fields tell what was counted, and repeat in each interval."""

    event: str
    unit: str | None  # None for the event's own
    pmu: str | None  # where perf wrote `name [pmu]`
    place: str | None
    cgroup: str | None
    value: float | None  # as printed: scaled for multiplexing and by the event's scale
    running: float = 1.0
    runtime: float | None = None  # seconds on a counter, summed over CPUs; the text form does not tell
    time: float | None = None  # the end of its interval
    line: int = 0
    is_supported: bool = True
    is_mean: bool = False  # of -r; in the text form, the header tells
    has_metric: bool = False  # in the text form, a metric stands beside it
    is_aligned: bool = True  # as perf aligns its text; `3 files` is more likely the program's


@dataclass
class Printout:
    """One run, or one interval."""

    rows: list[PrintedRow] = field(default_factory=list)
    clocks: dict[str, float] = field(default_factory=dict)  # seconds, under the names that formulas use
    time: float | None = None
    next_time: float | None = None  # of the interval that follows in the same run
    has_start: bool = False  # `# started on` stands above it
    has_header: bool = False
    is_task: bool | None = None  # only the text form's header tells
    cpu_list: str | None = None  # of -C
    is_mean: bool = False
    doubts: dict[str, list[int]] = field(default_factory=dict)  # what to say of some lines, and their numbers

    @property
    def per(self) -> str | None:
        """The kind of its places."""
        place = next((row.place for row in self.rows if row.place), "")
        return next((kind for kind, spelling in _KINDS.items() if _pattern(spelling).fullmatch(place)), None)

    def doubt(self, what: str, *lines: int) -> None:
        if lines:
            self.doubts.setdefault(what, []).extend(lines)

    def leave_out(self, what: str, rows: Iterable[PrintedRow]) -> None:
        self.doubt(what, *(row.line for row in rows if row.is_aligned))


_DAMAGED = "it looks like a count, but is not as perf writes one, and is left out"
_OUTSIDE = "it looks like a count, but stands outside perf's report, and is left out"
_SUMMARY = "it has no time, so it is taken as perf's summary of the intervals, and is left out"
_GLUED = "the program's output precedes the row, and may have run into its first number"


def read_printouts(lines: Iterable[str]) -> Iterator[Printout]:
    """Each as soon as the next one begins. What looks like a count and is not read is among its doubts."""
    printouts = filter(_keep_perfs_rows, _Reader().read(lines))
    for printout in printouts:
        if printout.time is None or printout.clocks:
            yield printout
        elif printout.next_time is None or printout.time < 1.5 * (printout.next_time - printout.time):
            printout.clocks["duration_time"] = printout.time
            yield printout
        else:  # either the log begins in the middle of a run, or the second interval is its short last one
            second = next(printouts)
            if second.next_time is None and _is_short(second, printout):
                printout.clocks["duration_time"] = printout.time
            yield from (printout, second)


def _keep_perfs_rows(printout: Printout) -> bool:
    if any(row.runtime is not None for row in printout.rows):  # the others are the measured program's lines
        printout.leave_out(_OUTSIDE, [row for row in printout.rows if row.runtime is None])
        printout.rows = [row for row in printout.rows if row.runtime is not None]
    return bool(printout.rows or printout.doubts)


def _is_short(last: Printout, first: Printout) -> bool:
    """Whether it is too brief for a whole interval, or holds much less than the first."""
    length = last.clocks["duration_time"]
    before, after = (sum(row.runtime or row.value or 0 for row in printout.rows) for printout in (first, last))
    return first.has_start or length < 0.01 or before > after * math.sqrt((first.time or 0) / length)


class _Reader:
    """Sorts lines into printouts. Each method that takes a line gives the printouts that it ends."""

    def __init__(self) -> None:
        self._current = Printout()

    def read(self, lines: Iterable[str]) -> Iterator[Printout]:
        separator, like_the_last = "", None  # of -x, whose rows come by the thousand
        open_line = 0  # where the last row of text may go on
        for number, whole in enumerate(lines, 1):
            if like_the_last and (found := like_the_last(whole)):
                next_row = _separated_row(number, found, separator)
                if next_row.time == self._current.time:
                    self._current.rows.append(next_row)
                    continue
            line = whole[-_LONGEST_ROW:].strip("\ufeff\r\n")
            line = _pattern(_ESCAPE).sub("", line) if "\x1b" in line else line
            like_the_last = None
            if (ended := self._frame(line)) is not None:
                yield from ended
            elif parsed := _row(number, line):
                row, separator, is_glued = parsed
                yield from self._add(row)
                if self._current.rows[-1:] == [row]:
                    like_the_last = _separated(separator).fullmatch if separator else None
                    open_line = number + 1 if row.has_metric and row.running == 1 else 0
                    self._current.doubt(_GLUED, *[number] * is_glued)
            elif number == open_line and _pattern(_TEXT_PREFIX + "#").match(line):
                # Where an event has several metrics beside it, its share of time stands after the last of them.
                self._current.rows[-1] = self._current.rows[-1]._replace(running=_running(_share(line)))
                open_line += 1
            elif _pattern(_LIKE_A_ROW).search(line.rstrip()):
                self._current.doubt(_DAMAGED, number)
        yield self._current

    def _frame(self, line: str) -> list[Printout] | None:
        """None unless the line is one of those that perf prints around its rows."""
        earlier = self._current
        if "# started on " in line:
            self._current = Printout(has_start=True)
            return self._ended(earlier)
        if " seconds " in line and (clock := _pattern(_CLOCK).match(line)):
            if earlier.time is None:
                earlier.clocks[_CLOCK_NAMES[clock[2]]] = _decimal(clock[1])
            return []
        if " stats for " in line and (header := _pattern(_HEADER).search(line)):
            if earlier.time is not None:
                return []
            self._current = Printout(has_header=True, is_task=not any(header.groups()), cpu_list=header[2])
            self._current.is_mean = line.rstrip().endswith(" runs):")
            return self._ended(earlier)
        return [] if "\t" in line and _pattern(_METRIC_AMONG_TABS).search(line) else None

    def _add(self, row: PrintedRow) -> list[Printout]:
        earlier = self._current
        if row.time is None and earlier.time is not None:
            earlier.leave_out(_SUMMARY, [row])
        elif row.time == earlier.time and (row.time is not None or not earlier.clocks):
            earlier.rows.append(row)
        elif row.time is None and row.runtime is None:
            earlier.leave_out(_OUTSIDE, [row])
        else:
            self._current = Printout([row], time=row.time, has_start=earlier.has_start and earlier.time is None)
            if row.time is not None and earlier.time is not None and earlier.time < row.time:
                earlier.next_time, self._current.clocks["duration_time"] = row.time, row.time - earlier.time
            return self._ended(earlier)
        return []

    def _ended(self, earlier: Printout) -> list[Printout]:
        """Lines of text that perf has not framed in any way were the program's own."""
        is_framed = earlier.has_header or earlier.clocks or earlier.time is not None
        if is_framed or any(row.runtime is not None for row in earlier.rows):
            return [earlier]
        self._current.doubts = earlier.doubts
        self._current.leave_out(_OUTSIDE, earlier.rows)
        return []


def _row(number: int, line: str) -> tuple[PrintedRow, str, bool] | None:
    """With its separator, and whether digits of the program's output may have become part of it."""
    if (brace := _pattern(r'{ *"').search(line)) and (row := _json_row(number, line[brace.start() :].rstrip())):
        return row, "", False
    time = _pattern(_TIME + r"(?![0-9])").search(line)
    before, rest = (line[: time.start()], line[time.start() :]) if time else ("", line)
    if found := _pattern(_TEXT_ROW).fullmatch(rest.rstrip()):
        row = _text_row(number, found)
        return (row, "", False) if row.is_aligned or not before.strip() else None
    # perf quotes nothing. A spreadsheet does, also a number whose digits it has grouped.
    unquoted = re.sub(r'"[0-9]+(,[0-9]{3})+"', lambda number: number[0].replace(",", ""), rest).replace('"', "")
    for separator in dict.fromkeys(mark[1] for mark in _pattern(_SEPARATOR).finditer(unquoted)):
        pattern = _separated(separator)
        found = pattern.fullmatch(rest) or pattern.fullmatch(unquoted)
        if not found and not time and (found := pattern.search(unquoted)):
            before = unquoted[: found.start()]
            if separator in before or re.search(r"\d[.,]?$|\d[eE][-+]?$|-$", before):  # it is the row that is damaged
                continue
        if found:
            is_glued = found[0].lstrip()[0].isdigit() and any(map(str.isalnum, before))
            return _separated_row(number, found, separator), separator, is_glued
    return None


def _text_row(number: int, found: re.Match[str]) -> PrintedRow:
    time, place, _, count, unit, event, pmu, old_unit, cgroup, remarks = found.groups("")
    value = None if count[0] == "<" else _ungrouped(count)
    return PrintedRow(
        event, unit or old_unit, pmu or None, place or None, cgroup or None, value,
        0.0 if value is None else _running(_share(remarks)), None, float(time) if time else None, number,
        count != NOT_SUPPORTED, has_metric="#" in remarks, is_aligned="  " in found[0] or "\t" in found[0],
    )  # fmt: skip


@functools.lru_cache(maxsize=32)
def _separated(separator: str) -> re.Pattern[str]:
    gap, mark = re.escape(separator), re.escape((separator.strip() or separator)[0])
    rest = rf"[^{mark}]*(?:{mark}[^{mark}]*)*?" if len(separator) == 1 else ".*?"  # the same, but quicker
    return re.compile(
        rf" *(?:({_TIME}){gap}|summary{gap})?(?:{_PLACE}{gap}(?(area)(?:\d+{gap})?)|{gap})??"
        rf"({_DECIMAL}|{_NO_COUNT}){gap}((?!\d)[^{mark}]*){gap}"
        rf"((?=[^{mark}A-Za-z]*[A-Za-z])\w{rest})(?:{gap}({_DECIMAL})%)?"
        rf"{gap}([0-9]{{1,24}}){gap}([0-9]{{1,3}}(?:[.,\u066b][0-9]{{1,9}})?)(?:{gap}.*)?\n?"
    )


def _separated_row(number: int, found: re.Match[str], separator: str) -> PrintedRow:
    time, place, _, count, unit, label, variance, runtime, share = found.groups()
    event, pmu, cgroup = _split_label(label, separator)
    value = float(count) if count.isdigit() else None if count[0] == "<" else _decimal(count)
    return PrintedRow(
        event, unit, pmu, place, cgroup, value, 0.0 if value is None else _running(share), float(runtime) / 1e9,
        float(time) if time else None, number, count != NOT_SUPPORTED, variance is not None,
    )  # fmt: skip


@functools.lru_cache(maxsize=4096)
def _split_label(label: str, separator: str = "") -> tuple[str, str | None, str | None]:
    """The event, its PMU and its cgroup. The event's own terms and modifiers may hold the separator."""
    cgroup = ""
    if separator not in ("", ":") and separator in label:
        split = re.fullmatch(rf"([^/]+?(?:/[^/]*/\w*)?(?: \[\w+\])?){re.escape(separator)}(.*)", label)
        label, cgroup = split.groups() if split else (label, "")
    event, _, pmu = label.removesuffix("]").partition(" [") if " [" in label else (label, "", "")
    return event, pmu or None, cgroup or None


def _json_row(number: int, line: str) -> PrintedRow | None:
    try:
        pairs = {key: value for key, value in _decode_json(line).items() if isinstance(value, str)}
    except (ValueError, RecursionError):  # perf writes the locale's decimal comma, a bare nan, and names unescaped
        pairs = {key: quoted or bare for key, quoted, bare in _pattern(_JSON_PAIR).findall(line)}
    count, is_number = pairs.get("counter-value", ""), _pattern(_DECIMAL).fullmatch
    numbers = [pairs.get(key, "") for key in ("interval", "event-runtime", "pcnt-running")]
    is_whole = line.endswith("}") and pairs.get("event") and all(map(is_number, filter(None, numbers)))
    if not is_whole or not (is_number(count) or count in (NOT_COUNTED, NOT_SUPPORTED)):
        return None
    (event, pmu, _), (time, runtime, share) = _split_label(pairs["event"]), numbers
    place = f"CPU{pairs['cpu']}" if "cpu" in pairs else next(filter(None, map(pairs.get, _KINDS)), None)
    value = None if count[0] == "<" else _decimal(count)
    return PrintedRow(
        event, pairs.get("unit", ""), pmu, place, pairs.get("cgroup") or None, value,
        0.0 if value is None else _running(share), _decimal(runtime) / 1e9 if runtime else None,
        _decimal(time) if time else None, number, count != NOT_SUPPORTED, "variance" in pairs,
    )  # fmt: skip


def _share(remarks: str) -> str:
    found = _pattern(_SHARE).search(remarks.rstrip()) if "%" in remarks else None
    return found[1] if found else ""


def _running(percent: str) -> float:
    return 1.0 if percent in ("100.00", "") else min(_decimal(percent) / 100, 1.0)


def _ungrouped(count: str) -> float:
    """A locale's last group has three or four digits, and perf prints two or six decimals, so no locale is needed."""
    *groups, last = _pattern(r"\D").split(count)
    return float("".join(groups) + ("." if groups and len(last) not in (3, 4) else "") + last)


def _decimal(text: str) -> float:
    return float(text.replace(",", ".").replace("\u066b", "."))
