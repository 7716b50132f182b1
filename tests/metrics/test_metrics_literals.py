import pytest
from support import HYBRID, with_table

import pmuscan
from pmuscan.metrics.literals import literal_value


@pytest.mark.parametrize(
    ("layout", "name", "value"),
    [
        ({"cpus": "0-7", "offline": "7"}, "num_cpus", 8),
        ({"cpus": "0-7", "offline": "7"}, "num_cpus_online", 7),
        ({"cpus": "0-7", "threads": 1}, "smt_on", 0),
        ({"cpus": "0-7", "threads": 2}, "smt_on", 1),
        ({"cpus": "0-7", "threads": 2, "packages": 2}, "num_cores", 4),
    ],
)
def test_literals_come_from_the_topology(tmp_path, layout, name, value):
    pmuscan.scan({"arch": "x86_64", **layout}).write_tree(tmp_path / "tree")
    (tmp_path / "tree/sys/devices/system/cpu/smt/active").unlink(missing_ok=True)
    assert literal_value(pmuscan.scan(tmp_path / "tree").hardware, name, None) == value


def test_a_metric_of_a_core_type_that_is_all_offline_is_unavailable(tmp_path):
    entries = [{"MetricName": "mine", "MetricExpr": "cycles"}]
    machine = with_table({"extends": str(HYBRID), "offline": "4-7"}, tmp_path, entries)
    found = {metric.pmu: metric.available for metric in machine.metrics("mine", unavailable=True)}
    assert found == {"cpu_atom": False, "cpu_core": True}
