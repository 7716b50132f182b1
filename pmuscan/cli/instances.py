"""Many PMUs in few characters, in a form that a spec can take."""

import functools
import os
from collections.abc import Iterable

from pmuscan import Machine
from pmuscan.abi.pmunames import fold_names, is_long, split_instance


@functools.lru_cache(maxsize=256)  # thousands of events have the same few
def pmu_names(machine: Machine, pmus: tuple[str, ...]) -> list[str]:
    """Siblings as uncore_imc_{0..7}; a long list as arm_dmc620_*, or name by name if that would mean more."""
    return [name for fold in fold_names(pmus) for name in (_globbed(machine, fold, pmus) if is_long(fold) else [fold])]


def pmus_text(machine: Machine, pmus: Iterable[str]) -> str:
    return ", ".join(pmu_names(machine, tuple(pmus)))


def _globbed(machine: Machine, fold: str, pmus: Iterable[str]) -> list[str]:
    stem = fold.partition("{")[0]
    members = [pmu for pmu in pmus if split_instance(pmu)[0] == stem]
    for glob in (stem + "*", os.path.commonprefix(members) + "*"):  # noqa: RUF071 (names, not paths)
        if {pmu.name for pmu in machine.find_pmus(glob)} == set(members):
            return [glob]
    return members
