import json
import random

import pytest
from support import PROJECT

from pmuscan import Count, InputError, MetricValue, PmuscanError, Report, compare
from pmuscan.report.difference import parse_gate, t_quantile
from pmuscan.report.reports import mean_of

FORMATS = PROJECT / "testdata/formats"


def report(*values, name="work", **fields):
    return mean_of([Report(None, (Count(name, None, value, **fields),)) for value in values])


def row(before, after):
    (found,) = compare(report(*before), report(*after)).rows
    return found


@pytest.mark.parametrize(
    ("freedom", "bound"),
    [(1, 12.70620), (1.5, 6.01666), (2, 4.30265), (2.7, 3.39215), (9, 2.26216), (38, 2.02439), (19998, 1.96008)],
)
def test_the_quantiles_are_those_of_scipy(freedom, bound):
    assert t_quantile(freedom) == pytest.approx(bound, abs=1e-5)


def test_the_interval_is_that_of_scipys_welch_test():
    found, mean = row([98, 103, 125], [130, 128, 141, 135, 133]), 326 / 3
    assert (found.low, found.high) == pytest.approx((-799.3867 / mean, 5746.0534 / mean))
    assert (found.change, found.verdict) == (pytest.approx(100 * (133.4 / mean - 1)), "same")


def false_alarms(runs, trials):
    chance = random.Random(runs)
    sides = ([[chance.gauss(100, 5) for _ in range(runs)] for _ in range(2)] for _ in range(trials))
    return sum(row(*two).has_changed for two in sides) / trials


@pytest.mark.parametrize(("runs", "least"), [(3, 0.02), (20, 0.035)])
def test_the_same_work_is_called_different_one_time_in_twenty(runs, least):
    """With the normal's 1.96 in place of t, three runs would give 12%."""
    assert least < false_alarms(runs, 2000) < 0.06


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([10**9] * 2, [10**9 + 1] * 2, (1e-7, 1e-7, 1e-7, "more")),
        ([100] * 2, [97] * 3, (-3, -3, -3, "less")),
        ([0.1 + 0.2] * 2, [0.3] * 2, (0, 0, 0, "same")),
        ([-100] * 2, [-90] * 2, (10, 10, 10, "more")),
        ([100], [103, 103], (3, None, None, "unknown")),
        ([100, None, None], [103, 103], (3, None, None, "unknown")),
        ([None, None], [103, 103], (None, None, None, "unknown")),
        ([0, 0], [5, 5], (None, None, None, "more")),
        ([0, 0], [0, 0], (None, None, None, "same")),
    ],
)
def test_exact_single_absent_and_zero_values(before, after, expected):
    found = row(before, after)
    assert (found.change, found.low, found.high, found.verdict) == expected


@pytest.mark.parametrize(
    ("before", "after", "fails"),
    [
        ([1000] * 2, [1020] * 2, False),
        ([1000] * 2, [1021] * 2, True),
        ([1000] * 2, [900] * 2, False),
        ([900, 1100], [1000, 1200], False),
        ([1000], [1021], True),
        ([0, 0], [1, 1], True),
        ([0], [0], False),
    ],
)
def test_a_gate_fails_above_its_bound_unless_that_is_noise(before, after, fails):
    assert bool(compare(report(*before), report(*after)).above("Work", 2)) == fails


@pytest.mark.parametrize(
    ("after", "name", "cause"),
    [
        (report(1, 1), "wrok", "names no row; did you mean work?"),
        (report(1, 1, name="other"), "work", "no value after"),
        (report(1, 1, name="other"), "other", "no value before"),
        (report(None, None), "work", "no value after"),
        (report(1, 1, unit="msec"), "work", "no value after"),
    ],
)
def test_a_gate_never_passes_for_want_of_its_row(after, name, cause):
    with pytest.raises(PmuscanError, match=cause):
        compare(report(1, 1), after).above(name, 2)


def test_the_text_of_a_gate():
    assert parse_gate(" cpu/event=1/u = .5 %") == ("cpu/event=1/u", 0.5)
    for text in "cycles", "cycles=2", "=2%", "cycles=2,5%", "cycles=nan%":
        with pytest.raises(PmuscanError, match="such as"):
            parse_gate(text)


def test_rows_meet_by_name_place_and_core_type_in_any_order():
    def metrics(*rows):
        return Report(None, metrics=tuple(MetricValue(*row) for row in rows))

    before = metrics(
        ("ipc", "big", None, 2), ("ipc", "little", None, 1), ("bw", "imc", "S0", 5), ("bw", "imc", "S1", 6)
    )
    after = metrics(("bw", "imc", "S1", 3), ("bw", "imc", "S0", 5), ("ipc", "little", None, 2), ("ipc", "big", None, 2))
    changes = {row.label: row.change for row in compare(before, after).rows}
    assert changes == {"ipc on big": 0, "ipc on little": 100, "S0: bw on imc": 0, "S1: bw on imc": -50}


STEADY = report(1000, 1001, 999, 1000)._replace(cpuid="A", kernel="6.1", started="today")


@pytest.mark.parametrize(
    ("before", "after", "warning"),
    [
        (STEADY, STEADY, None),
        (STEADY, STEADY._replace(cpuid=None, kernel=None), None),
        (STEADY, STEADY._replace(cpuid="B"), "different CPUs, A and B"),
        (STEADY, STEADY._replace(kernel="6.2"), "different kernels, 6.1 and 6.2"),
        (STEADY, STEADY._replace(target="every CPU"), "different things, a command and every CPU"),
        (STEADY, STEADY._replace(warnings=("odd",)), "after: odd"),
        (STEADY, STEADY._replace(command=("ls",), duration=0.004), "starting the command"),
        (STEADY, STEADY._replace(counts=(Count("work", None, 48, spread=0.5),)), "rounded its means"),
        (STEADY, report(900, 1400), "vary too much"),
        (STEADY, report(1000), "one run after"),
        (STEADY, report(1, 1, running=0.5), "work: multiplexed"),
        (STEADY, report(1300, 1001, 999, 1000), "work: the first run after is far"),
        (STEADY, report(1100, 1001, 999, 1000), None),
        (STEADY, report(1300, 700, 1200, 1000), None),
        (STEADY, report(3, 1, 1, 1), None),
        (STEADY, report(None, None, reason="it never ran"), "work: no value after, as it never ran"),
        (STEADY, report(1, 1, name="other"), "work: not counted after"),
    ],
)
def test_what_makes_a_comparison_weak(before, after, warning):
    warnings = compare(before, after).warnings
    assert any(warning in text for text in warnings) if warning else not warnings


def test_the_text_draws_each_interval_on_one_scale():
    def three(*columns):
        runs = zip(*columns, strict=True)
        return mean_of([Report(None, tuple(map(Count, "abc", [None] * 3, run))) for run in runs])

    before = three([1000, 1001, 999], [2e6] * 3, [10, 20, 30])
    after = three([1060, 1070, 1050], [1.9e6] * 3, [10, 20, 30])
    assert str(compare(before, after)).splitlines()[3:] == [
        "before   after  change     95%  -10%   0   +10%",
        " 1,000   1,060   +6.0%  +-2.5%         | --*--   more  a",
        "2.000M  1.900M   -5.0%   exact     *   |         less  b",
        "    20      20      0%  +-113%  <------*------>        c",
    ]


def test_names_stay_text_in_markdown_and_on_a_terminal():
    name = "a|<b>*`\x1b[2J\n"
    comparison = compare(report(100, 100, name=name), report(103, 103, name=name))
    assert r"| a\|\<b\>\*\`\\x1b\[2J\\n | 100 | 103 | **+3.0%** | exact | **more** |" in comparison.markdown()
    assert "\x1b" not in str(comparison)


def test_a_report_with_only_means_and_spreads_opens_and_compares():
    path = FORMATS / "report-unversioned.json"
    slower = json.loads(path.read_text())
    slower["counts"][0]["value"] *= 2
    rows = {row.label: row for row in compare(path, Report.from_dict(slower)).rows}
    # Three runs a side with the spread 351.38 give t(4) * 351.38 * sqrt(2 / 3), of 1460.28.
    assert (rows["task-clock"].low, rows["task-clock"].verdict) == (pytest.approx(100 - 54.549, abs=0.01), "more")
    assert rows["elapsed"].verdict == rows["std.retiring on cpu_atom"].verdict == "same"


def test_the_trees_stand_side_by_side():
    before = json.loads((FORMATS / "report-unversioned.json").read_text())
    after = json.loads(json.dumps(before))
    after["metrics"][6] |= {"value": 10.0, "over_threshold": False}
    text = " ".join(str(compare(*map(Report.from_dict, (before, after)))).partition("Top-down on cpu_core")[2].split())
    assert "backend_bound 40.0% ######........ 10.0% #............. -30.0 less" in text
    assert "Bottleneck before: backend_bound (40.0%) Bottleneck after: bad_speculation (17.5%)" in text


SAVED = json.dumps(STEADY.to_dict())


@pytest.mark.parametrize(
    "data",
    [
        f"pmuscan: warning: odd\n{{the command's own}}\n{SAVED}\n".encode(),
        json.dumps(STEADY.to_dict(), indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        SAVED.encode("utf-16"),
    ],
    ids=["stderr", "indented", "utf-16"],
)
def test_a_report_reads_as_people_save_it(tmp_path, data):
    (tmp_path / "a").write_bytes(data)
    assert compare(tmp_path / "a", STEADY).before == STEADY


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no report"),
        ("   1.34 msec task-clock", "holds no report"),
        (f"{SAVED}\n{SAVED}\n", "holds 2 reports"),
        (SAVED[:-20], "not valid JSON"),
        ('{"rows": []}', "expected a report"),
        (SAVED.replace('"version": 1', '"version": 2'), "version 2"),
    ],
)
def test_a_file_that_is_no_report_is_named(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=f"a.json.*{cause}"):
        compare(tmp_path / "a.json", STEADY)
