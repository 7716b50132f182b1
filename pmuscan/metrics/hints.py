"""What to tell someone who gave a metric's name where an event's belongs."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pmuscan.errors import SpecError

if TYPE_CHECKING:
    from pmuscan.metrics.bindings import Metrics


def with_metric_hint(error: SpecError, metrics: Metrics) -> SpecError:
    """The same error, unless the name that it points at is a metric's."""
    word = re.match(r"[\w.\-]+", error.spec[error.column - 1 :])
    if error.kind not in ("unknown-event", "no-core-pmu") or not word:
        return error
    names = {name.lower(): name for name in metrics.names()}
    name = names.get(word[0].lower()) or names.get(f"std.{word[0].lower()}")
    if name is None:
        return error
    cause = f"{name} is a metric, not an event; `pmuscan stat -M {name}` counts it, and `explain` shows its events"
    return SpecError(error.spec, error.column, cause, (), error.kind)
