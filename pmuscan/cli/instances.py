"""Many PMUs in few characters, in a form that a spec can take."""

from __future__ import annotations

import os
from collections.abc import Sequence

from pmuscan import Machine
from pmuscan.abi.pmunames import fold_names, is_long, split_instance


class Instances:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._names: dict[tuple[str, ...], list[str]] = {}

    def names(self, pmus: Sequence[str]) -> list[str]:
        """Siblings as uncore_imc_{0..7}; a long list as arm_dmc620_*, or name by name if that would mean more."""
        key = tuple(pmus)
        if key not in self._names:
            self._names[key] = [name for fold in fold_names(pmus) for name in self._shortened(fold, pmus)]
        return self._names[key]

    def text(self, pmus: Sequence[str]) -> str:
        return ", ".join(self.names(pmus))

    def _shortened(self, fold: str, pmus: Sequence[str]) -> list[str]:
        if not is_long(fold):
            return [fold]
        stem = fold.partition("{")[0]
        members = [pmu for pmu in pmus if split_instance(pmu)[0] == stem]
        for glob in (stem + "*", os.path.commonprefix(members) + "*"):  # noqa: RUF071 (names, not paths)
            if {pmu.name for pmu in self._machine.find_pmus(glob)} == set(members):
                return [glob]
        return members
