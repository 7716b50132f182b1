"""Holds one request to the bounds on its work and on the size of its answer."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from pmuscan import Machine, SpecError
from pmuscan.plan.selection import select
from pmuscan.server import bounds
from pmuscan.server.errors import RequestError, quoted
from pmuscan.spec.syntax import EventNode, members_of, parse_spec

Answer = TypeVar("Answer", bound=Mapping[str, Any])


class Budget:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._start = time.thread_time()

    def documents(self, specs: Sequence[str], document_of: Callable[[Machine, str], Answer]) -> list[Answer]:
        documents = []
        count = size = 0
        for spec in specs:
            self.weigh(spec)
            documents.append(document := document_of(self._machine, spec))
            rows = document.get("events") or document.get("matches") or ()
            count += max(len(rows), len(document.get("readings", ())))
            size += len(rows) * len(spec)  # each event can repeat the spec's text
            if count > bounds.ANSWER_EVENTS:
                cause = f"the specs give more events than the limit of {bounds.ANSWER_EVENTS}; send fewer at a time"
                raise RequestError("too_large", cause)
            if size > bounds.ANSWER_BYTES:
                raise RequestError("too_large", "the specs are too long for so many events; send fewer at a time")
        return documents

    def weigh(self, spec: str) -> None:
        """A spec is encoded in one step, so a list is first tried event by event, where the work can be stopped."""
        self._check_time()
        if "," not in spec:
            return
        count = 0
        with contextlib.suppress(SpecError):  # the whole spec is refused there too, with the right column
            nodes = [node for item in parse_spec(spec) for node in members_of(item)]
            for node in nodes:
                _check_terms(node)
            for node in nodes if len(nodes) > 1 else ():
                count += len(self._machine.encode(node.text))
                if count > bounds.SPEC_EVENTS:
                    cause = f"{quoted(spec)} gives more events than the limit of {bounds.SPEC_EVENTS} for one spec"
                    raise RequestError("too_large", cause)
                self._check_time()

    def weigh_plan(self, specs: Sequence[str], metrics: Sequence[str], topdown: int | None) -> None:
        """Planning cannot be stopped, so its input is bounded."""
        self.weigh(",".join(specs))
        selection = select(self._machine.metric_index, specs, metrics, topdown)
        if len(selection.metrics) > bounds.PLAN_METRICS:
            cause = f"{len(selection.metrics)} metrics are past the limit of {bounds.PLAN_METRICS} for one plan"
            raise RequestError("too_large", f"{cause}; `pmuscan plan` has no such limit")

    def _check_time(self) -> None:
        if time.thread_time() - self._start > bounds.WORK_SECONDS:
            cause = f"the request takes more than the limit of {bounds.WORK_SECONDS:g} s of work; send fewer specs"
            raise RequestError("too_large", cause)


def few_words(patterns: Sequence[str]) -> Sequence[str]:
    if sum(len(pattern.split()) for pattern in patterns) > bounds.PATTERNS:
        raise RequestError("too_large", f"q has more words than the limit of {bounds.PATTERNS}")
    return patterns


def _check_terms(node: EventNode) -> None:
    names = Counter(term.name.lower() for term in node.terms or ())
    if names.total() > bounds.TERMS or max(names.values(), default=0) > bounds.TERM_REPEATS:
        limit = f"{bounds.TERMS} terms, and {bounds.TERM_REPEATS} of one name"
        raise RequestError("too_large", f"{quoted(node.text)} is past the limit of {limit}")
