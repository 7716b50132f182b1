import pytest
from support import ARM, HYBRID, SERVER, copy_tree, event, run, write_files

import pmuscan
from pmuscan.testing import lint


def problems(tmp_path, entries, *roots):
    path = write_files(tmp_path, {"t.json": entries}) / "t.json"
    lines = path.read_text().splitlines()
    return [
        (found.check, lines[found.line - 1].strip(), found.message) for found in lint(path, map(pmuscan.scan, roots))
    ]


@pytest.mark.parametrize(
    ("entries", "roots", "check", "line", "message"),
    [
        ([event("a", PublicDescrition="")], [], "unknown-field", "PublicDescrition", "did you mean PublicDescription?"),
        ([{"EventName": "a", "EventIdCode": "1"}], [], "field-case", "EventIdCode", "perf ignores"),
        ([event("a"), event("A", "2")], [], "duplicate", '"A"', "already defined at t.json:3, differently"),
        ('[{"EventName": "a",\n"EventCode": "1",\n"EventCode": "2"}]', [], "duplicate-field", '"2"', "given twice"),
        ([event("a", UMask="0xg")], [], "bad-field", "UMask", "entry 1 (a): field UMask"),
        ([event("a", Compat="(4")], [], "invalid-compat", "Compat", "never closed"),
        ([event("a", Compat="434*;v1.0")], [], "perf-compat", "Compat", "is 434.*|v1.0"),
        ([event("a", Compat="436*")], [], "perf-compat", "Compat", "is 436.*"),
        ([event("a"), {"MetricName": "m", "MetricExpr": "a / bogus_x"}], [], "unknown-event", "MetricExpr", "bogus_x"),
        ([{"MetricName": "m", "MetricExpr": "cs +"}], [], "bad-expression", "MetricExpr", "column 5"),
        ([{"MetricName": "m", "MetricExpr": "#smt"}], [], "unknown-literal", "MetricExpr", "#smt"),
        ('[\n{"EventName": "a"},\n]', [], "unreadable", "EventName", "trailing comma"),
        ([event("a", Unit="ch")], [SERVER], "unit-no-pmu", "Unit", "did you mean uncore_cha?"),
        (
            [event("a", Unit="arm_cmn", Compat="^434")],
            [ARM],
            "compat-no-match",
            "Compat",
            "43405 (matches only a prefix",
        ),
        ([event("a", AnyThread="1")], [SERVER], "unknown-term", "EventName", "the term 'any', which cpu lacks"),
        ([event("which", "0x100")], [SERVER], "too-wide", "EventName", "takes 0..255"),
        ([event("a", Unit="imc", Filter="config2=1")], [SERVER], "stray-bits", "EventName", "outside every field"),
    ],
    ids=lambda value: value if isinstance(value, str) and "-" in value else "",
)
def test_each_problem_has_its_line(tmp_path, entries, roots, check, line, message):
    ((found, source, text),) = problems(tmp_path, entries, *roots)
    assert found == check and line in source and message in text


def test_a_clean_table_fits_if_one_of_the_machines_has_its_unit(tmp_path):
    entries = [event("a", Unit="imc"), {"EventName": "b", "EventidCode": "1", "Unit": "arm_cmn", "Compat": "434.*"}]
    entries.append({"MetricName": "m", "MetricExpr": r"a / msr@tsc@ / topdown\-retiring + (x if has_event(x) else 0)"})
    assert problems(tmp_path, entries, SERVER, ARM) == []
    assert run("lint", tmp_path / "t.json", "--root", SERVER, "--root", ARM) == (0, "no problems\n", "")


def test_every_problem_is_reported_and_a_repeated_one_only_once(tmp_path):
    entries = [event(f"e{n}", Descr="x") for n in range(20)] + [event("a", "z", UMask="y")]
    result = run("lint", write_files(tmp_path, {"t.json": entries}) / "t.json", "--json")
    assert result.status == 1
    assert [(row["check"], len(row["also"])) for row in result.json] == [
        ("unknown-field", 19),
        ("bad-field", 0),
        ("bad-field", 0),
    ]


def test_a_tree(tmp_path):
    x86 = [
        "V-6-5[0-9A-F]",
        "V-6-55-[0-4]",
        "V-6-(4F|51)",
        "V-6-[[:xdigit:]]+",
        "V-6-(4F|AA)",
        "V-6-(",
        "W-1-1,v,gone,core #",
    ]
    tree = {
        "x86/mapfile.csv": "".join(f"{row},v1,one,core\n" for row in x86),
        "x86/one/a.json": [event("a")],
        "arm64/mapfile.csv": "0x410fd0c0,v1,arm/n1,core\n0x413fd0c1,v1,arm/n1,core\n",
        "arm64/std.json": [event("KNOWN", "0x8")],
        "arm64/arm/n1/a.yaml": "- ArchStdEvent: KNOWN\n  EventCode: 9\n- ArchStdEvent: KNOWM\n",
        "arm64/arm/forgotten/a.json": [event("a")],
        "arm64/arm/soc/sys/a.json": [event("a", Unit="ddr")],
    }
    found = [(p.file.removeprefix(f"{tmp_path}/t/"), p.line, p.check) for p in lint(write_files(tmp_path / "t", tree))]
    assert found == [
        ("arm64/arm/n1/a.yaml", 2, "ignored-field"),
        ("arm64/arm/n1/a.yaml", 3, "dangling-standard"),
        ("arm64/arm/soc/sys/a.json", 3, "no-compat"),
        ("arm64/mapfile.csv", 1, "unused-table"),
        ("arm64/mapfile.csv", 2, "shadowed-row"),
        ("x86/mapfile.csv", 2, "shadowed-row"),
        ("x86/mapfile.csv", 5, "shadowed-row"),
        ("x86/mapfile.csv", 6, "bad-cpuid"),
        ("x86/mapfile.csv", 7, "no-table"),
    ]


@pytest.mark.parametrize(
    ("compat", "wanted"), [("43C01", True), ("43C*", True), ("43c01", False), ("43C01;43c01", False), ("4.c01", False)]
)
def test_a_compat_that_matches_only_by_ignoring_case(tmp_path, compat, wanted):
    root = copy_tree(ARM, tmp_path / "m", {f"arm_cmn_{n}/identifier": "43c01" for n in (0, 1)})
    entries = [{"EventName": "a", "EventidCode": "1", "Unit": "arm_cmn", "Compat": compat}]
    checks = {check for check, *_ in problems(tmp_path, entries, root)}
    assert checks - {"perf-compat"} == ({"compat-case"} if wanted else set())


def test_a_threshold_is_linted_as_a_formula_is(tmp_path):
    ((check, line, _),) = problems(tmp_path, [{"MetricName": "m", "MetricExpr": "cs", "MetricThreshold": "m >"}])
    assert check == "bad-expression" and "MetricThreshold" in line


def test_ignored_checks_do_not_count(tmp_path):
    table = write_files(tmp_path, {"t.json": [event("a", Compat="434*;436*", Note="x")]}) / "t.json"
    assert run("lint", table).status == run("lint", table, "--ignore", "perf-compat").status == 1
    assert run("lint", "--ignore", "perf-compat,unknown-field", table) == (0, "no problems\n", "")
    assert run("lint", "--ignore", "perf-compat", table, "--ignore=Unknown-Field", "--json").json == []
    misspelt = run("lint", table, "--ignore", "perf_compat")
    assert misspelt.status == 2 and "did you mean perf-compat" in misspelt.err


@pytest.mark.parametrize(
    "order",
    [
        "A B --root X Y --json",
        "--root X Y A B --json",
        "--json --root X A --root Y B",
        "A --json --root X B Y",
        "A --root X --json B --root Y",
        "--json --root X Y -- A B",
        "--json --root X Y --catalog A --catalog B",
    ],
)
def test_options_and_paths_come_in_any_order(tmp_path, order):
    files = {"a.yaml": "- {EventName: a, EventCode: 0x100}", "b/t.json": [event("b", Unit="arm_cmn")]}
    write_files(tmp_path, files | {"y.yaml": "extends: preset:arm-server"})
    words = {"A": tmp_path / "a.yaml", "B": tmp_path / "b", "X": SERVER, "Y": tmp_path / "y.yaml"}
    rows = run("lint", *(words.get(word, word) for word in order.split())).json
    assert [row["check"] for row in rows] == ["too-wide", "unknown-term"]


@pytest.mark.parametrize("root", [SERVER, ARM, HYBRID, "preset:amd-server", "cpu:amdzen4"])
def test_a_sound_machine_has_no_problems(root):
    assert run("lint", "--root", root) == (0, "no problems\n", "")


@pytest.mark.parametrize(
    ("file", "text", "check", "message"),
    [
        ("cpu/events/new", "event=1,unmask=2", "unknown-term", "the term 'unmask', which cpu lacks"),
        ("cpu/events/new", "event=1,core=?", "unknown-term", "the term 'core'"),
        ("cpu/events/new", "event=0x100", "too-wide", "takes 0..255"),
        ("cpu/events/new", "event=3c", "bad-event", "expected terms"),
        ("cpu/events/new", "", "bad-event", "expected terms"),
        ("cpu/events/new", "event=1,event=3", "term-clash", "gives event=1, but its other terms make that 0x3"),
        ("cpu/events/slots.scale", "0,5", "bad-event", "expected a positive number"),
        ("cpu/events/slot.unit", "MiB", "orphan-file", "did you mean slots?"),
        ("cpu/events/sloTs", "event=1", "duplicate", "differ only in letter case"),
        ("cpu/format/new", "config:70", "bad-format", "not a range within 0-63"),
        ("uncore_imc_0/type", "4", "duplicate-type", "cpu has the type 4 too"),
        ("uncore_imc_0/cpumask", "0-x", "bad-file", "expected a CPU list"),
    ],
)
def test_with_no_table_a_machines_own_files_are_checked(tmp_path, file, text, check, message):
    result = run("lint", "--root", copy_tree(SERVER, tmp_path / "m", {file: text}), "--json")
    (row,) = result.json
    assert (result.status, result.err, row["check"]) == (1, "", check)
    assert row["file"].lower().endswith(file.lower()) and message in row["message"]


def test_siblings_share_one_problem(tmp_path):
    root = copy_tree(ARM, tmp_path / "m", {f"arm_cmn_{n}/events/new": "nope=1" for n in (0, 1)})
    (problem,) = lint(machines=[pmuscan.scan(root)])
    assert "arm_cmn_0 lacks" in problem.message and problem.message.endswith("(also on arm_cmn_1)")


def test_a_slip_in_a_yaml_machine_is_a_problem(tmp_path):
    root = (
        write_files(tmp_path, {"m.yaml": "extends: preset:intel-server\npmus:\n  cpu: {caps: {nope: null}}\n"})
        / "m.yaml"
    )
    (problem,) = lint(machines=[pmuscan.scan(root)])
    assert (problem.file, problem.line, problem.check) == (str(root), 3, "description")


def test_nothing_to_lint_is_bad_usage():
    assert run("lint").status == 2
