"""Requests that get no answer: the JSON that says why, what requests may cost, and the checks on their work.

docs/service.md lists the bounds.
"""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, TypeVar

from pmuscan import Machine, SpecError
from pmuscan.plan.selection import Selection
from pmuscan.spec.syntax import members_of, parse_spec
from pmuscan.views import Note

STATUSES = {
    "bad_request": 400, "unauthorized": 401, "foreign_host": 403, "unknown_route": 404, "unknown_machine": 404,
    "unknown_pmu": 404, "bad_method": 405, "timeout": 408, "unusable": 409, "too_large": 413, "refused": 422,
    "busy": 429, "defect": 500, "stopping": 503,
}  # fmt: skip


class Error(TypedDict):
    error: Annotated[str, Note("The cause, for people.")]
    code: Annotated[str, Literal[tuple(STATUSES)]]


class RequestError(Exception):
    def __init__(self, code: str, cause: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause)
        self.code = code
        self.headers = headers


HEAD_BYTES = 48 << 10  # the request line and the headers
QUERY_BYTES = 16 << 10
BODY_BYTES = 256 << 10
SPECS = 1000
SPEC_CHARS = 4096
MEMBERS = 256  # the events that one spec, or the specs of one plan, list
PATTERN_CHARS = 256
PATTERNS = 16  # words and globs
ANSWER_EVENTS = 20_000  # a name counts once for each PMU that has it
PLAN_EVENTS = 5000
PLAN_SPECS = 100
PLAN_METRICS = 128  # once groups and globs are spelt out
WORK_SECONDS = 3.0  # of CPU time

BUILT_MACHINES = 8  # the others are built again from their scans when they are asked for
OPEN_REQUESTS = 512
PIPELINED_REQUESTS = 1024  # on one connection
UNSENT_BYTES = 128 << 20
CLIENT_SECONDS = 30.0  # to send a body; a connection that stalls is dropped within twice this
SHUTDOWN_SECONDS = 5


Answer = TypeVar("Answer", bound=Mapping[str, Any])


def in_time(texts: Iterable[str]) -> Iterator[str]:
    """The work can be stopped only between two specs or names."""
    start = time.thread_time()
    for text in texts:
        if time.thread_time() - start > WORK_SECONDS:
            cause = f"the request takes more than the limit of {WORK_SECONDS:g} s of work; send fewer at a time"
            raise RequestError("too_large", cause)
        yield text


def each_answer(machine: Machine, specs: Sequence[str], answer: Callable[[Machine, str], Answer]) -> list[Answer]:
    events, documents = 0, []
    for spec in in_time(specs):
        check_members(spec)
        documents.append(document := answer(machine, spec))
        events += max(len(document.get(rows, ())) for rows in ("events", "matches", "readings"))
        if events > ANSWER_EVENTS:
            cause = f"the specs give more events than the limit of {ANSWER_EVENTS}; send fewer at a time"
            raise RequestError("too_large", cause)
    return documents


def check_members(*specs: str) -> None:
    members = 0
    for spec in specs:
        with contextlib.suppress(SpecError):  # the answer tells that
            members += sum(len(members_of(item)) for item in parse_spec(spec)) if "," in spec else 1
    if members > MEMBERS:
        raise RequestError("too_large", f"a list of {members} events is past the limit of {MEMBERS}; choose fewer")


def check_plan(selection: Selection) -> None:
    """Planning cannot be stopped, so its input is bounded."""
    for what, count, limit in (
        ("events and groups", len(selection.specs), PLAN_SPECS),
        ("events on all PMUs", sum(map(len, selection.specs)), PLAN_EVENTS),
        ("metrics", len(selection.metrics), PLAN_METRICS),
    ):
        if count > limit:
            cause = f"{count} {what} are past the limit of {limit} for one plan"
            raise RequestError("too_large", f"{cause}; choose fewer, or use the command, which has no such limit")


def few_words(patterns: Sequence[str]) -> Sequence[str]:
    if sum(len(pattern.split()) for pattern in patterns) > PATTERNS:
        raise RequestError("too_large", f"q has more words than the limit of {PATTERNS}")
    return patterns
