import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmuscan.perfstat.printouts import read_printouts


def printouts(text):
    return list(read_printouts(text.splitlines()))


def only_row(line):
    ((row,),) = [printout.rows for printout in printouts(line)]
    return row


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("1234567", 1234567), ("1,234,567", 1234567), ("1.234.567", 1234567), ("1 234 567", 1234567),
        ("1\u202f234\u202f567", 1234567), ("1\u00a0234\u00a0567", 1234567), ("1\u2019234\u2019567", 1234567),
        ("1'234'567", 1234567), ("12,34,567", 1234567), ("123,4567", 1234567), ("1\u066c234\u066b56", 1234.56),
        ("1\ufffd234", 1234), ("1,234", 1234), ("1.234", 1234), ("1,234.56", 1234.56), ("1.234,56", 1234.56),
        ("0,05", 0.05), ("0.512345", 0.512345), ("0", 0),
    ],
)  # fmt: skip
def test_digits_are_read_as_any_locale_groups_them(printed, value):
    assert only_row(f"  {printed}      cycles").value == value
    assert only_row(f"S0    12   {printed} msec task-clock").value == value


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("  12.50 msec task-clock   #  0.9 CPUs utilized", {"event": "task-clock", "unit": "msec", "running": 1}),
        ("  0.512345  task-clock (msec)  #  0.5 CPUs utilized", {"event": "task-clock", "unit": "msec"}),
        ("  5   cycles:u   #  1.2 GHz   ( +-  0.31% )  (49,50%)", {"event": "cycles:u", "running": 0.495}),
        ("  5   cycles   \x1b[31m# 1.2 GHz\x1b[m  [25.00%]", {"event": "cycles", "running": 0.25}),
        ("  5   cycles   (25\u066b00%)", {"place": None, "running": 0.25}),
        ("5 cycles", {"event": "cycles", "unit": "", "place": None}),
        ("  <not counted> msec task-clock  (0.00%)", {"value": None, "running": 0, "is_supported": True}),
        ("  <not supported>   cycles", {"value": None, "is_supported": False}),
        ("CPU3    5   cpu/event=0x3c,umask=1/k", {"place": "CPU3", "event": "cpu/event=0x3c,umask=1/k"}),
        ("  1.000100000 S1-D1-C3    2    5   cycles", {"time": 1.0001, "place": "S1-D1-C3", "value": 5}),
        ("S0-D0-L3-ID0    8    5   cycles", {"place": "S0-D0-L3-ID0", "value": 5}),
        ("N1    8    5   cycles", {"place": "N1", "value": 5}),
        ("  Web Content-4242     5   cycles", {"place": "Web Content-4242", "value": 5}),
        ("  7z-11     5   cycles", {"place": "7z-11", "value": 5}),
        ("  5      cycles     system.slice", {"cgroup": "system.slice", "event": "cycles"}),
        ("  5 MiB  cas_count_read [uncore_imc_1]", {"event": "cas_count_read", "pmu": "uncore_imc_1", "unit": "MiB"}),
        ("5,,cpu/a,cmask=1/,2000000000,50.00,,", {"event": "cpu/a,cmask=1/", "running": 0.5, "runtime": 2}),
        ("1500,25,msec,task-clock,10,50,00,0,9,CPUs", {"value": 1500.25, "unit": "msec", "running": 0.5}),
        ("S1;8;5;;cycles;0,31%;10;100,00;;", {"place": "S1", "value": 5, "event": "cycles"}),
        ("2.000000000\tCPU1\t5\t\tcycles\t10\t100.00\t\t", {"time": 2, "place": "CPU1", "value": 5}),
        ("5::cycles:u:10:100.00::", {"event": "cycles:u", "place": None}),
        ("5 ||  || cycles || 10 || 100.00 ||  || ", {"event": "cycles", "value": 5}),
        ("5,,cpu/a,b/u,/user.slice,10,100.00,,", {"event": "cpu/a,b/u", "cgroup": "/user.slice"}),
        ('5,,"cpu/a,b/",10,100,,', {"event": "cpu/a,b/", "running": 1}),
        ('"6,000",,cycles,"1,000",100,,', {"value": 6000, "running": 1}),
        ("<not counted>,,cycles,0,0.00,,", {"value": None, "event": "cycles"}),
        ("sleep-77,5,,cycles,10,100.00,,", {"place": "sleep-77", "value": 5}),
        (
            '{"interval" : 1.5, "cpu" : "2", "counter-value" : "5,500000", "unit" : "msec", "event" : "task-clock", '
            '"event-runtime" : 10, "pcnt-running" : 25,00, "metric-value" : nan}',
            {"time": 1.5, "place": "CPU2", "value": 5.5, "unit": "msec", "running": 0.25},
        ),
        ('{"socket":"S1","counters":4,"counter-value":"<not counted>","event":"cs"}', {"place": "S1", "value": None}),
    ],
)
def test_a_row(line, fields):
    row = only_row(line)
    assert {name: getattr(row, name) for name in fields} == fields


RUN = """\
 3 files
 Performance counter stats for './app':

     1,000      cycles        #  1.0 %  a
                              #  2.0 %  b     (50.00%)
     2,000      instructions
 TopdownL1 (cpu_core)         #  3.0 %  c     (10.00%)

   1,500000000 seconds time elapsed

   1.250000000 seconds user
   0.125000000 seconds sys
 4 more
"""


def test_a_run_has_its_clocks_and_none_of_the_programs_own_lines():
    (run,) = printouts(RUN)
    assert [(row.event, row.running) for row in run.rows] == [("cycles", 0.5), ("instructions", 1)]
    assert (run.clocks, run.is_task) == ({"duration_time": 1.5, "user_time": 1.25, "system_time": 0.125}, True)


def test_appended_runs_stay_apart():
    assert len(printouts(RUN + RUN)) == 2
    assert len(printouts("# started on Monday\n\n5,,cs,10,100.00,,\n" * 3)) == 3


@pytest.mark.parametrize(("target", "cpus"), [("'system wide'", None), ("'CPU(s) 0,2-3'", "0,2-3")])
def test_the_header_tells_what_was_counted(target, cpus):
    (run,) = printouts(f" Performance counter stats for {target}:\n 5  cs")
    assert (run.is_task, run.cpu_list) == (False, cpus)


@pytest.mark.parametrize("summary", ["summary,12,,cs,1,100.00,,", "12,,cs,1,100.00,,"])
def test_intervals_last_from_one_time_to_the_next_and_their_summary_is_passed_over(summary):
    found = printouts(f"1.000000000,5,,cs,1,100.00,,\n1.000000000,,,,,,1.0,x\n3.500000000,7,,cs,1,100.00,,\n{summary}")
    assert [(one.time, one.clocks["duration_time"], len(one.rows)) for one in found] == [(1, 1, 1), (3.5, 2.5, 1)]


def test_a_json_line_that_is_cut_short_is_noted():
    (run,) = printouts('{"counter-value" : "5", "event" : "cs"}\n{"counter-value" : "7", "event" : "cycles", "pcnt-')
    assert ([row.event for row in run.rows], *run.doubts.values()) == (["cs"], [2])


def test_a_separated_line_without_a_count_is_noted():
    (run,) = printouts("5,,cs,10,100.00,,\n,,,,,2.00,K/sec\nn/a,,cycles,10,100.00,,")
    assert list(run.doubts.values()) == [[3]]


@given(st.lists(st.sampled_from([*'019,.;% #(){}"\n-', "S0", "CPU1", "cs", "1.000000000", "<not counted>"])))
def test_any_text_gives_only_sane_rows(pieces):
    for printout in printouts("".join(pieces)):
        assert all(0 <= row.running <= 1 and (row.value is None or row.value >= 0) for row in printout.rows)
