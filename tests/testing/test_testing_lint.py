import pytest
from support import ARM, SERVER, event, run, write_files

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
