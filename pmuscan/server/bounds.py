"""What one request, and all of them together, may cost, and the checks on a request's work.

docs/service.md lists the bounds.
"""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from pmuscan import Machine, SpecError
from pmuscan.plan.selection import select
from pmuscan.server.errors import RequestError, quoted
from pmuscan.spec.syntax import EventNode, members_of, parse_spec

HEAD_BYTES = 48 << 10  # the request line and the headers
QUERY_BYTES = 16 << 10
BODY_BYTES = 256 << 10
SPECS = 1000
SPEC_CHARS = 4096
TERMS = 32  # of one event in a spec
TERM_REPEATS = 2
PATTERN_CHARS = 256
PATTERNS = 16  # words and globs
SPEC_EVENTS = 5000  # a name counts once for each PMU that has it
ANSWER_EVENTS = 20_000
ANSWER_BYTES = 16 << 20  # the events of a batch times the lengths of their specs
PLAN_ITEMS = 100  # specs, and metric names, in one plan
PLAN_METRICS = 128  # once groups and globs are spelt out
WORK_SECONDS = 3.0  # of CPU time

BUILT_MACHINES = 8  # the others are built again from their scans when they are asked for
OPEN_REQUESTS = 512
PIPELINED_REQUESTS = 1024  # on one connection
UNSENT_BYTES = 128 << 20
CLIENT_SECONDS = 30.0  # to send a body; a connection that stalls is dropped within twice this
SHUTDOWN_SECONDS = 5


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
            if count > ANSWER_EVENTS:
                cause = f"the specs give more events than the limit of {ANSWER_EVENTS}; send fewer at a time"
                raise RequestError("too_large", cause)
            if size > ANSWER_BYTES:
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
                if count > SPEC_EVENTS:
                    cause = f"{quoted(spec)} gives more events than the limit of {SPEC_EVENTS} for one spec"
                    raise RequestError("too_large", cause)
                self._check_time()

    def weigh_plan(self, specs: Sequence[str], metrics: Sequence[str], topdown: int | None) -> None:
        """Planning cannot be stopped, so its input is bounded."""
        self.weigh(",".join(specs))
        selection = select(self._machine, specs, metrics, topdown)
        if len(selection.metrics) > PLAN_METRICS:
            cause = f"{len(selection.metrics)} metrics are past the limit of {PLAN_METRICS} for one plan"
            raise RequestError("too_large", f"{cause}; `pmuscan plan` has no such limit")

    def _check_time(self) -> None:
        if time.thread_time() - self._start > WORK_SECONDS:
            cause = f"the request takes more than the limit of {WORK_SECONDS:g} s of work; send fewer specs"
            raise RequestError("too_large", cause)


def few_words(patterns: Sequence[str]) -> Sequence[str]:
    if sum(len(pattern.split()) for pattern in patterns) > PATTERNS:
        raise RequestError("too_large", f"q has more words than the limit of {PATTERNS}")
    return patterns


def _check_terms(node: EventNode) -> None:
    names = Counter(term.name.lower() for term in node.terms or ())
    if names.total() > TERMS or max(names.values(), default=0) > TERM_REPEATS:
        limit = f"{TERMS} terms, and {TERM_REPEATS} of one name"
        raise RequestError("too_large", f"{quoted(node.text)} is past the limit of {limit}")
