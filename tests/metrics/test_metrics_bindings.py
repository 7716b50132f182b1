import pytest
from support import ARM, HYBRID, SERVER, copy_tree, event, run, with_table, write_files

import pmuscan
from pmuscan.metrics.choice import choose


def metric(expr, name="m", **fields):
    return {"MetricName": name, "MetricExpr": expr, **fields}


def only(machine, name="m"):
    (found,) = [found for found in machine.metrics(unavailable=True) if found.name == name]
    return found


@pytest.mark.parametrize(
    ("expr", "events"),
    [
        ("instructions / cycles * 1e2", "instructions cycles"),
        (r"cpu@event\=0x3c\,cmask\=1@k / topdown\-retiring", "cpu/event=0x3c,cmask=1/k topdown-retiring"),
        (r"instructions@cmask\=1@ + cycles:u", "instructions/cmask=1/ cycles:u"),
        ("d_ratio(max(cs, 1), -duration_time) % .5", "cs"),
        ("cs if #SMT_on else nope", "cs"),
        ("nope if #has_pmem > 0 else cs", "cs"),
        ("cs if #num_packages > 1 & #num_cores < 5 & #num_cpus_online > 7 else nope", "cs"),
        ("cs if #core_wide & #target_cpu else nope", "cs"),
        ("nope if 1 + 2 * 3 > 7 else cs if 8 / 4 - 2 < 1 else nope", "cs"),
        ("cs if #mystery else faults", "cs faults"),
        ("nope if #mystery & 0 else cs", "cs"),
        ("cs if cycles > 1 else faults", "cycles cs faults"),
        ("nope if has_event(nope) else cs", "cs"),
        ("cs if has_event(msr@tsc@) else nope", "cs"),
        (r"cs if strcmp_cpuid_str(GenuineIntel\-6\-8F) else nope", "cs"),
        ("cas_count_read / source_count(cas_count_read)", "cas_count_read"),
        ("OTHER * 2", "dummy"),
    ],
)
def test_the_events_that_an_expression_needs(tmp_path, expr, events):
    machine = with_table(SERVER, tmp_path, [metric(expr), metric("dummy", "other")])
    found = only(machine)
    assert (found.events, found.available) == (tuple(events.split()), True)
    assert all(machine.encode(spec) for spec in found.events)


@pytest.mark.parametrize(
    ("expr", "formula"),
    [
        (r"cpu@event\=0x3c\,cmask\=1@k / topdown\-retiring", "cpu/event=0x3c,cmask=1/k / topdown-retiring"),
        ("nope if has_event(nope) else 2 * (cs + faults if #SMT_on else nope)", "2 * (cs + faults)"),
        ("((cs)) - (faults - 1) - (cycles * 2) / (3 * cs)", "cs - (faults - 1) - cycles * 2 / (3 * cs)"),
        ("(cs + 1) * -(faults / #num_cpus)", "(cs + 1) * -(faults / #num_cpus)"),
        ("1 + (cs if cycles > 1 else min(faults, 2))", "1 + (cs if cycles > 1 else min(faults, 2))"),
        ("cs / duration_time if #has_pmem > 0 else 0", "0"),
        ("cs +", "cs +"),
    ],
)
def test_a_formula_is_shown_as_it_applies(tmp_path, expr, formula):
    assert only(with_table(SERVER, tmp_path, [metric(expr)])).formula == formula


def test_a_threshold_is_shown_in_each_metrics_unit(tmp_path):
    threshold = "m > 0.07 & (rate < 2e9 & (cs > 5 | m + rate > 1 | 2 * m > 1))"
    table = [metric("rate / cs", ScaleUnit="100%", MetricThreshold=threshold), metric("cs", "rate", ScaleUnit="1e-9GB")]
    found = only(with_table(SERVER, tmp_path, table))
    assert found.over_if == "m > 7% and rate < 2 GB and (cs > 5 or m + rate > 1 or 2 * m > 1)"
    assert (found.threshold, found.uses) == (threshold, ("rate",))


@pytest.mark.parametrize(
    ("expr", "status"),
    [("cs * slow:R", "unsupported"), ("cs * #mystery", "unverified"), ("cs * #num_cpus", "supported")],
)
def test_a_metric_that_would_have_no_value_is_not_called_supported(tmp_path, expr, status):
    machine = with_table(SERVER, tmp_path, [metric(expr), event("slow")])
    found = only(machine)
    assert (found.available, found.support.status, machine.explain("m").support) == (True, status, found.support)
    assert (found.support.reason == found.reason) == (status != "supported")


def test_a_literal_follows_the_tree(tmp_path):
    root = write_files(copy_tree(SERVER, tmp_path / "m"), {"sys/firmware/acpi/tables/NFIT": ""})
    assert only(with_table(root, tmp_path, [metric("nope if #has_pmem else cs")])).missing == ("nope",)


def test_only_available_metrics_are_shown_unless_all_are_asked_for(tmp_path):
    entries = [metric("cs", "good", MetricGroup="A;B"), metric("cs / nope", "bad")]
    options = "--root", SERVER, "--no-builtin", "--catalog", write_files(tmp_path, {"m.json": entries}) / "m.json"
    assert [(row["name"], row["pmu"], row["groups"]) for row in run("metrics", "--json", *options).json] == [
        ("good", "cpu", ["A", "B"])
    ]
    (bad,) = run("metrics", "ba*", "--all", "--json", *options).json
    assert (bad["available"], bad["events"], bad["missing"]) == (False, ["cs", "nope"], ["nope"])
    result = run("metrics", "bad", *options)
    assert result.status == 1 and "--all" in result.err


def test_without_a_vendors_metrics_one_line_names_the_command():
    for options, status in (((), 0), (("--no-builtin",), 1), (("TopdownL1",), 1)):
        result = run("metrics", "--root", SERVER, *options)
        assert (result.status, result.err.count("\n")) == (status, 1) and "pmuscan catalog fetch" in result.err


def test_a_core_types_metric_needs_that_types_events(tmp_path):
    entries = [event("big", Unit="cpu_core"), metric("big:u / cycles / msr@tsc@", Unit="cpu_atom")]
    found = only(with_table(HYBRID, tmp_path, entries))
    assert found.events == ("cpu_atom/big/u", "cpu_atom/cycles/", "msr/tsc/")
    assert found.missing == ("cpu_atom/big/u",)


def test_system_metrics_match_by_unit_and_compat(tmp_path):
    entries = [metric("hnf_cache_miss", name, Unit="arm_cmn", Compat=name) for name in ("434*", "436*")]
    assert [(m.name, m.pmu) for m in with_table(ARM, tmp_path, entries).metrics(unavailable=True)] == [
        ("434*", "arm_cmn")
    ]


def test_a_runtime_parameter_runs_through_the_chips(tmp_path):
    pmu = {"formats": {"offset": "config:0-7", "chip": "config:8-15"}, "events": {"E": "offset=1,chip=?"}}
    root = {"pmus": {"hv_24x7": pmu}, "files": {"sys/bus/event_source/devices/hv_24x7/interface/sockets": "2"}}
    found = only(with_table(root, tmp_path, [metric(r"hv_24x7@E\,chip\=?@", AggregationMode="PerChip")]))
    assert (found.events, found.available) == (("hv_24x7/E,chip=0/", "hv_24x7/E,chip=1/"), True)


@pytest.mark.parametrize(
    ("expr", "error"),
    [
        ("cs +", "column 5: expected an event"),
        ("(cs", "expected ')'"),
        ("cs if 1", "expected 'else'"),
        ("__import__('os')", "unknown function __import__"),
        ("(" * 500 + "1" + ")" * 500, "nested deeper"),
        ("other", "depends on itself: m > other > m"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_expression_spoils_only_its_own_metric(tmp_path, expr, error):
    machine = with_table(SERVER, tmp_path, [metric(expr), metric("m", "other"), metric("cs", "fine")])
    assert error in only(machine).error
    assert [found.name for found in machine.metrics()] == ["fine"]
    assert "table.json" in machine.warnings[0]
    assert isinstance(only(machine), pmuscan.Metric)


GROUPED = [
    metric("cs", "hits", MetricGroup="Cache;L10", BriefDescription="Unlike misses"),
    metric("cs", "misses", MetricGroup="cache;L2"),
    metric("cs", "rate"),
    metric("nope", "lost", MetricGroup="Cache;Gone"),
]


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        ("hits rate", "hits rate"), ("HITS,rate", "hits rate"), ("L2 rate", "misses rate"), ("r* hits", "hits rate"),
        ("hit rat", "hits rate"), ("cache unlike", "hits"), ("misses", "hits misses"), ("hits nonsense", ""),
    ],
)  # fmt: skip
def test_names_add_up_and_other_words_narrow(tmp_path, patterns, names):
    assert [found.name for found in with_table(SERVER, tmp_path, GROUPED).metrics(*patterns.split())] == names.split()


def test_the_groups_are_listed_with_their_metrics(tmp_path):
    options = "--root", SERVER, "--no-builtin", "--catalog", write_files(tmp_path, {"m.json": GROUPED}) / "m.json"
    groups = [(row["name"], row["metrics"]) for row in run("metrics", "--groups", "--json", *options).json]
    assert groups == [("Cache", ["hits", "misses"]), ("L2", ["misses"]), ("L10", ["hits"])]
    assert "Gone  [1]\n    lost\n" in run("metrics", "--groups", "--all", *options).out


def test_a_named_metric_stays_when_unavailable_but_a_groups_member_does_not(tmp_path):
    index = with_table(SERVER, tmp_path, GROUPED).metric_index
    metrics, (warning,) = choose(index, ["CACHE"])
    assert [found.name for found in metrics] == ["hits", "misses"] and "lost" in warning
    (lost,) = choose(index, ["lost"])[0]
    assert lost.events == () and "nope is missing" in lost.problem
    with pytest.raises(pmuscan.PmuscanError, match="did you mean rate"):
        choose(index, ["hits,rates"])


def test_an_unsupported_event_leaves_a_metric_available_but_marked(tmp_path):
    machine = with_table(SERVER, tmp_path, [metric(r"stalled\-cycles\-backend / cycles")])
    found = only(machine)
    assert (found.available, found.support.status) == (True, "unsupported")
    shown = run("metrics", "m", "--root", SERVER, "--no-builtin", "--catalog", tmp_path / "table.json").out
    assert "m  [cpu]  unsupported" in shown and "stalled-cycles-backend: " in shown
    (report,) = machine.evaluate("0  stalled-cycles-backend\n5  cycles\n", metrics=["m"])
    assert report.metrics[0].value is None and "not supported" in report.metrics[0].reason
