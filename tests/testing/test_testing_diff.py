import pytest
from support import ARM, SERVER, event, run, write_files

import pmuscan
from pmuscan.testing import diff


def changes(root, **edits):
    return diff(pmuscan.scan(root), pmuscan.scan({"extends": str(root), **edits}))


def test_type_numbers_and_spelling_do_not_count():
    spelt = {"formats": {"event": "config:0-3,4-7"}, "events": {"cache-misses": "umask=65,event=0x2E"}}
    assert changes(SERVER, pmus={"uncore_cha_*": {"type": 500}, "cpu": spelt}) == []
    assert changes(ARM, pmus={"armv8_*": {"type": 70}}) == []
    assert run("diff", SERVER, SERVER) == (0, "no differences\n", "")


@pytest.mark.parametrize(
    ("pmus", "wanted"),
    [
        ({"uncore_cha_{1..2}": None}, [("pmu", "removed", ("uncore_cha_1", "uncore_cha_2"), "", "uncore", None)]),
        ({"cpu": {"caps": {"branches": 16}}}, [("cap", "changed", ("cpu",), "branches", "32", "16")]),
        ({"msr": {"formats": {"x": "config1:1"}}}, [("format", "added", ("msr",), "x", None, "config1:1")]),
        ({"msr": {"events": {"tsc": "event=9"}}}, [("event", "changed", ("msr",), "tsc", "config=0x0", "config=0x9")]),
        (
            {"power": None},
            [
                ("pmu", "removed", ("power",), "", "uncore", None),
                ("event", "removed", ("power",), "energy-pkg", "config=0x2,scale=2.32831e-10Joules", None),
            ],
        ),
    ],
)
def test_changes(pmus, wanted):
    assert changes(SERVER, pmus=pmus) == wanted


def test_a_new_identifier_loses_events_on_all_siblings_at_once():
    found = changes(ARM, pmus={"arm_cmn_*": {"identifier": "99900"}})
    assert found[0] == ("pmu", "changed", ("arm_cmn_0", "arm_cmn_1"), "identifier", "43405", "99900")
    assert ("removed", "hnf_slc_sf_cache_access") in [(change.change, change.name) for change in found]


def test_one_machine_under_two_catalogs_with_no_table_filling_the_gaps(tmp_path):
    old, new = [event("l2_rqsts.miss"), event("moved", "1")], [event("fresh"), event("moved", "2")]
    write_files(tmp_path, {"a.json": old, "b.json": new})
    args = "diff", SERVER, SERVER, "--catalog-a", tmp_path / "a.json", "--catalog-b", tmp_path / "b.json"
    result = run(*args, "--json")
    assert result.status == 1
    assert {row["name"]: row["change"] for row in result.json} == {
        "fresh": "added",
        "l2_rqsts.miss": "removed",
        "moved": "changed",
    }
    assert "event moved: config=0x1 -> config=0x2" in run(*args).out
