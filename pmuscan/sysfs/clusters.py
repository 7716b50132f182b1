"""Sub-NUMA clustering on Granite Rapids, where a package is two or three NUMA nodes.

The driver names each package's first CPU for every CHA and memory controller. As perf does, we name the first CPU of
the node that holds the unit, so that a count lands in the right node. The layout is that known to perf 7.3
(tools/perf/arch/x86/util/pmu.c).
"""

import re

from pmuscan.hardware.cpus import model_with_id
from pmuscan.sysfs.cpus import Cpus

_CHA = "uncore_cha_"
# Memory controllers come in pairs, which go round the nodes twice in this order.
_NODES_OF_PAIRS = (1, 0, 2)


def cluster_cpus(pmu_name: str, mask: tuple[int, ...], cpus: Cpus) -> tuple[int, ...]:
    """The PMU's cpumask, moved to its own node in each package. It stays as it is wherever that is in doubt."""
    unit = re.fullmatch(r"(uncore_cha_|uncore_imc_)([0-9]{1,9})", pmu_name)
    model = model_with_id(cpus.cpuid)
    if not (unit and model and model.has_sub_numa) or (clusters := cpus.topology.nodes_per_cache) < 2:
        return mask
    number = int(unit[2])
    run = sum(name.startswith(_CHA) for name in cpus.pmu_names) // clusters  # the CHAs are dealt out in equal runs
    if unit[1] == _CHA and number < run * clusters:
        cluster = number // run
    elif unit[1] != _CHA and clusters <= len(_NODES_OF_PAIRS) and number < 4 * clusters:
        cluster = _NODES_OF_PAIRS[number // 2 % clusters]
    else:
        return mask
    homes = map(cpus.topology.node_of, mask)
    targets = [None if home is None else cpus.topology.nodes.get(home - home % clusters + cluster) for home in homes]
    return tuple(sorted({target[0] if target else cpu for cpu, target in zip(mask, targets, strict=True)}))
