"""A report's JSON, both ways, and the values that it is asked for."""

import json

import pytest
from scripted_kernel import ScriptedKernel
from support import HYBRID

from pmuscan import Count, MetricValue, PmuscanError, Report


@pytest.fixture(scope="module")
def document():
    kernel = ScriptedKernel(HYBRID)
    kernel.at = {150: lambda: setattr(kernel, "cpu", 4)}
    return kernel.reports("-r", "2", "-e", "cycles,cycles,page-faults", "-M", "std.ipc")[0]


def test_a_report_says_what_it_was_of_and_has_each_run_s_values(document):
    assert (document["version"], document["command"], document["cpuid"]) == (1, ["work"], "GenuineIntel-6-BD-1")
    assert document["started"].endswith("Z") and document["durations"] == pytest.approx([0.1, 0.1])
    assert [part["values"] for part in document["counts"][0]["parts"]] == [[None, 50_000], [100_000, 50_000]]


def test_the_json_reads_back_whole(document):
    assert json.loads(json.dumps(Report.from_dict(document).to_dict())) == document
    assert Report.from_dict(document | {"of a later release": 1}) == Report.from_dict(document)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "version 2"),
        ({"counts": None}, "the 'counts' of a report cannot be None"),
        ({"counts": [{"name": "cycles", "place": None}]}, "a count, which has the key 'value'"),
        ({"counts": [{"name": "cycles", "place": None, "value": "12"}]}, "the 'value' of a count cannot be '12'"),
        ({"duration": float("inf")}, "the 'duration'"),
        ({"duration": float("nan")}, "the 'duration'"),
        ({"metrics": [7]}, "the 'metrics'"),
    ],
)
def test_a_wrong_document_is_refused_with_its_cause(document, change, words):
    with pytest.raises(PmuscanError, match=words):
        Report.from_dict(document | change)


PARTS = (Count("cycles:u", None, 1, pmu="cpu_atom"), Count("cycles:u", None, 6, pmu="cpu_core"))
REPORT = Report(
    1.0,
    (Count("cycles:u", None, 7, parts=PARTS), Count("cycles:u", "parse", 3), Count("branches", None, None)),
    (
        MetricValue("std.ipc", "cpu_atom", None, 1),
        MetricValue("std.ipc", "cpu_core", None, 2),
        MetricValue("std.ipc", "cpu_atom", "parse", None),
        MetricValue("std.ipc", "cpu_core", "parse", 3),
    ),
)


def test_value_finds_counts_metrics_places_and_core_types():
    assert [REPORT.value("cycles:u"), REPORT.value("CYCLES", "parse"), REPORT.value("branches")] == [7, 3, None]
    assert [REPORT.value("cycles", pmu="cpu_atom"), REPORT.value("std.ipc", pmu="cpu_core")] == [1, 2]
    assert REPORT.value("std.ipc", "parse") == 3


@pytest.mark.parametrize(
    ("args", "words"),
    [(["branchs"], "did you mean branches"), (["cycles", "pars"], "it has None, parse"), (["std.ipc"], "with pmu=")],
)
def test_value_never_guesses(args, words):
    with pytest.raises(PmuscanError, match=words):
        REPORT.value(*args)
