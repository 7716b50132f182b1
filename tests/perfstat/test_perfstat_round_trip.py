"""Random reports, rendered in each of perf's forms and read back."""

import functools
import json

from hypothesis import given, settings
from hypothesis import strategies as st

import pmuscan
from pmuscan.perfstat.writer import perf_rows
from pmuscan.report.readings import Count
from pmuscan.report.reports import Report

UNITS = {
    "cs": "", "task-clock": "msec", "cycles:u": "", "cpu/event=0x3c,cmask=1/k": "", "r11": "", "L1-dcache-loads": "",
    "cpu/instructions/": "",
}  # fmt: skip
THREADS = st.builds("{}-{}".format, st.text("aS1 #,;:(%)\"'{/-.é", max_size=15).map(str.lstrip), st.integers(1, 10**7))
PLACES = {
    None: st.none(),
    "cpu": st.integers(0, 31).map("CPU{}".format),
    "core": st.integers(0, 7).map("S1-D0-C{}".format),
    "die": st.sampled_from(["S0-D0", "S1-D0"]),
    "socket": st.sampled_from(["S0", "S1"]),
    "node": st.sampled_from(["N0", "N1"]),
    "thread": THREADS,
}
AREAS = ("core", "die", "socket", "node")
CGROUPS = st.sampled_from(["/", "web", "user.slice/user-1000.slice", "lxc/100", "user-1000"])
LOCALES = [("", "."), (",", "."), (".", ","), ("\u202f", ","), ("'", "."), (" ", ",")]  # thousands, decimal point
SEPARATORS = [",", ";", "\t", "|", " || "]


@functools.cache
def machine():
    return pmuscan.scan("preset:intel-server")


def evaluated(text):
    return machine().evaluate(text, metrics=["std.ipc"])


@st.composite
def runs(draw):
    """The reports of one run: a single one, or its intervals."""
    per = draw(st.sampled_from(list(PLACES)))
    places = draw(st.lists(PLACES[per], min_size=1, max_size=2, unique=True))
    by_cgroup = per != "thread" and draw(st.booleans())
    if by_cgroup:
        places = [f"{place} {draw(CGROUPS)}" if place else draw(CGROUPS) for place in places]
    names = draw(st.lists(st.sampled_from(list(UNITS)), min_size=1, max_size=3, unique=True))
    times = draw(st.sampled_from([[None], [None], [0.5], [1.000123456, 2.000234567]]))
    repeats = draw(st.sampled_from([1, 3])) if times == [None] else 1

    def count(name, place):
        number, unit = draw(st.none() | st.integers(0, 10**14)), UNITS[name]
        if number is None:
            return Count(name, place, None, unit, 0.0, runtime=0.0, supported=draw(st.booleans()))
        running = draw(st.just(10_000) | st.integers(1, 10_000)) / 10_000
        return Count(name, place, number / 100 if unit else number, unit, running, runtime=running, spread=number / 50)

    fields = {"runs": repeats, "per": per, "by_cgroup": by_cgroup}
    return [Report(1, tuple(count(n, p) for p in places for n in names), time=time, **fields) for time in times]


def parts_of(report, count):
    if not report.by_cgroup:
        return count.place, None
    return count.place.split(" ") if report.per else (None, count.place)


def printed(count, pattern, thousands, point):
    if count.value is None:
        return "<not counted>" if count.supported else "<not supported>"
    return format(count.value, pattern).translate({ord(","): thousands, ord("."): point})


def as_text(report, locale):
    def decimal(number):
        return f"{number:.2f}".replace(".", locale[1])

    if report.time is None:
        yield f"\n Performance counter stats for 'system wide'{f' ({report.runs} runs)' * (report.runs > 1)}:\n"
    for at, count in enumerate(report.counts):
        place, cgroup = parts_of(report, count)
        prefix = "" if report.time is None else f"{report.time:16.9f} "
        prefix += f"{place:>20} " if report.per == "thread" else f"{place:<10} " if place else ""
        prefix += "   4 " * (report.per in AREAS)
        line = f"{prefix}{printed(count, ',.2f' if count.unit else ',.0f', *locale):>18} {count.unit:4} {count.name:32}"
        line += f" {cgroup:16}" if cgroup else ""
        line += f" # {decimal(1.5):>8} %  a_metric" * (at % 3 > 0) + f"\n{prefix}{'':55} #     0.25 another" * (
            at % 3 > 1
        )
        line += f"  ( +-  {decimal(0.3)}% )" * (report.runs > 1)
        yield line + f"  ({decimal(count.running * 100)}%)" * (count.running < 1)
    if report.time is None:
        yield f"\n       1{locale[1]}000000000 seconds time elapsed\n"


def as_separated(report, separator, point):
    for count in report.counts:
        place, cgroup = parts_of(report, count)
        prefix = [
            *[f"{report.time or 0:.9f}"] * bool(report.time),
            *[place] * bool(place),
            *["4"] * (report.per in AREAS),
        ]
        value = printed(count, ".2f" if count.unit else ".0f", "", point)
        after = [*[cgroup] * bool(cgroup), *[f"0{point}30%"] * (report.runs > 1), f"{count.runtime * 1e9:.0f}"]
        share = f"{count.running * 100:.2f}".replace(".", point)
        yield separator.join([*prefix, value, count.unit, count.name, *after, share, f"1{point}5", "%  a_metric"])
        yield separator.join([*prefix, "", "", "", "", "", "0.25", "another"])


def as_json(report, point):
    for count in report.counts:
        place, cgroup = parts_of(report, count)
        pairs = [f'"interval" : {report.time:.9f}'] if report.time else []
        if place:  # perf escapes nothing
            pairs.append(f'"{report.per}" : "{place.removeprefix("CPU") if report.per == "cpu" else place}"')
        pairs.append(f'"counter-value" : "{printed(count, "f", "", point)}", "unit" : "{count.unit}"')
        pairs += [f'"event" : "{count.name}"', *[f'"cgroup" : "{cgroup}"'] * bool(cgroup)]
        share = f"{count.running * 100:.2f}".replace(".", point)
        pairs.append(f'"event-runtime" : {count.runtime * 1e9:.0f}, "pcnt-running" : {share}')
        yield "{" + ", ".join(pairs) + "}"


def essence(reports):
    return [
        (report.time, report.per, report.by_cgroup, sorted(map(count_essence, report.counts), key=str))
        for report in reports
    ]


def count_essence(count):
    return count.name, count.place, count.value, count.unit, round(count.running, 6), count.supported


FORMS = st.one_of(
    st.builds(functools.partial, st.just(as_text), locale=st.sampled_from(LOCALES)),
    st.builds(
        functools.partial, st.just(as_separated), separator=st.sampled_from(SEPARATORS), point=st.sampled_from(".,")
    ),
    st.builds(functools.partial, st.just(as_json), point=st.sampled_from(".,")),
)


@settings(max_examples=200)
@given(runs(), FORMS, st.sampled_from(["", "3 files\n", "..."]), st.sampled_from(["\n", "\r\n"]))
def test_whatever_perf_prints_is_read_back(reports, form, noise, newline):
    if noise == "..." and reports[0].time is None and reports[0].per == "thread":
        noise = ""  # it would be part of the first thread's name
    text = "".join(noise + "\n".join(form(report)) + "\n" for report in reports)
    found = evaluated(text.replace("\n", newline))
    assert essence(found) == essence(reports)
    assert not [warning for report in found for warning in report.warnings if "line" in warning]


@given(runs(), st.sampled_from([None, *SEPARATORS]))
def test_our_own_rows_are_read_back(reports, separator):
    lines = [line for report in reports for line in perf_rows(report, separator)]
    assert essence(evaluated("".join(lines))) == essence(reports)
    assert separator or all(json.loads(line)["event"] in UNITS for line in lines)


@given(runs(), FORMS, st.data())
def test_a_row_that_is_cut_short_is_read_or_named(reports, form, data):
    report = reports[0]._replace(counts=reports[0].counts[:1])
    whole = [*form(report._replace(counts=(report.counts[0]._replace(name="faults", unit=""),)))]
    last = next(line for line in form(report) if report.counts[0].name in line)
    cut = last[: data.draw(st.integers(last.index(report.counts[0].name) + 1, len(last)))]
    (found,) = evaluated("\n".join([*(line for line in whole if "elapsed" not in line), cut]) + "\n")
    assert len(found.counts) == 2 or any("line" in warning for warning in found.warnings)
