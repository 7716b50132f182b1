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
    cluster = _cha_cluster(number, clusters, cpus) if unit[1] == _CHA else _imc_cluster(number, clusters)
    if cluster is None:
        return mask
    homes = map(cpus.topology.node_of, mask)
    targets = [None if home is None else cpus.topology.nodes.get(home - home % clusters + cluster) for home in homes]
    return tuple(sorted({target[0] if target else cpu for cpu, target in zip(mask, targets, strict=True)}))


def _cha_cluster(number: int, clusters: int, cpus: Cpus) -> int | None:
    """The CHAs are dealt to the nodes in equal runs."""
    run = sum(name.startswith(_CHA) for name in cpus.pmu_names) // clusters
    return number // run if number < run * clusters else None


def _imc_cluster(number: int, clusters: int) -> int | None:
    is_known = clusters <= len(_NODES_OF_PAIRS) and number < 4 * clusters
    return _NODES_OF_PAIRS[number // 2 % clusters] if is_known else None
