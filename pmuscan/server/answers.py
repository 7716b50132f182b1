"""Each route's body as a job for the worker: the commands' documents, within the bounds of one request."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Sequence

from pmuscan import Machine, SpecError, perfdata, views
from pmuscan.abi.pmunames import is_glob
from pmuscan.errors import did_you_mean
from pmuscan.fileio.jsontext import json_text
from pmuscan.resolve.selectors import near_pmus
from pmuscan.server import bounds
from pmuscan.server.errors import RequestError, quoted
from pmuscan.server.worker import Answer, Job
from pmuscan.spec.syntax import EventNode, members_of, parse_spec
from pmuscan.testing import diff as changes_between
from pmuscan.views import Document

_SHORT_SPEC_CHARS = 200


def pmus(machine: Machine, glob: str | None) -> Job:
    found = machine.find_pmus(glob) if glob else machine.pmus.values()
    return (yield from _json(views.pmus_document(machine, found)))


def pmu(machine: Machine, name: str) -> Job:
    found = machine.find_pmus(name)
    if not found:
        raise RequestError("unknown_pmu", f"no PMU matches {quoted(name)}{did_you_mean(near_pmus(machine, name))}")
    return (yield from _json(views.show_document(machine, found[0])))


def events(machine: Machine, patterns: Sequence[str], pmu: str | None, deprecated: bool, page: slice) -> Job:
    infos = machine.events(*_few(patterns), pmu=pmu, deprecated=deprecated)
    yield
    rows = views.list_rows(infos)
    return (yield from _json(rows[page], len(rows)))


def metrics(machine: Machine, patterns: Sequence[str], unavailable: bool, page: slice) -> Job:
    found = machine.metrics(*_few(patterns), unavailable=unavailable)
    return (yield from _json([views.metric_document(metric) for metric in found[page]], len(found)))


def looks_short(specs: Sequence[str]) -> bool:
    return len(specs) == 1 and len(specs[0]) <= _SHORT_SPEC_CHARS and not is_glob(specs[0])


def encode(machine: Machine, specs: Sequence[str]) -> Job:
    return _each_spec(machine, specs, views.encode_document)


def decode(machine: Machine, specs: Sequence[str]) -> Job:
    return _each_spec(machine, specs, views.decode_document)


def explain(machine: Machine, name: str) -> Job:
    yield from _weigh(machine, name.strip())
    return (yield from _json(views.explain_document(machine.explain(name))))


def metadata(machine: Machine) -> Job:
    return (yield from _json(perfdata.machine_document(machine)))


def perf_data(machine: Machine) -> Job:
    yield
    return Answer(perfdata.machine_bytes(machine))


def diff(before: Machine, after: Machine) -> Job:
    return (yield from _json(views.diff_document(changes_between(before, after))))


def document(ready: object) -> Job:
    return _json(ready)


def _json(document: object, total: int | None = None) -> Job:
    yield
    return Answer(json_text(document).encode(), total)


def _few(patterns: Sequence[str]) -> Sequence[str]:
    if sum(len(pattern.split()) for pattern in patterns) > bounds.PATTERNS:
        raise RequestError("too_large", f"q has more words than the limit of {bounds.PATTERNS}")
    return patterns


def _each_spec(machine: Machine, specs: Sequence[str], document_of: Callable[[Machine, str], Document]) -> Job:
    documents = []
    count = size = 0
    for spec in specs:
        yield from _weigh(machine, spec)
        documents.append(document := document_of(machine, spec))
        rows = document.get("events") or document.get("matches") or ()
        count += max(len(rows), len(document.get("readings", ())))
        size += len(rows) * len(spec)  # each event can repeat the spec's text
        if count > bounds.ANSWER_EVENTS:
            cause = f"the specs give more events than the limit of {bounds.ANSWER_EVENTS}; send fewer at a time"
            raise RequestError("too_large", cause)
        if size > bounds.ANSWER_BYTES:
            raise RequestError("too_large", "the specs are too long for so many events; send fewer at a time")
        yield
    return Answer(json_text(documents).encode())


def _weigh(machine: Machine, spec: str) -> Generator[None, None, None]:
    """A spec is encoded in one step, so a list is first tried event by event, where the work can be stopped."""
    if "," not in spec:
        return
    count = 0
    try:
        nodes = [node for item in parse_spec(spec) for node in members_of(item)]
        for node in nodes:
            _check_terms(node)
        for node in nodes if len(nodes) > 1 else ():
            count += len(machine.encode(node.text))
            if count > bounds.SPEC_EVENTS:
                cause = f"{quoted(spec)} gives more events than the limit of {bounds.SPEC_EVENTS} for one spec"
                raise RequestError("too_large", cause)
            yield
    except SpecError:
        return  # the whole spec is refused there too, with the right column


def _check_terms(node: EventNode) -> None:
    names = Counter(term.name.lower() for term in node.terms or ())
    if names.total() > bounds.TERMS or max(names.values(), default=0) > bounds.TERM_REPEATS:
        limit = f"{bounds.TERMS} terms, and {bounds.TERM_REPEATS} of one name"
        raise RequestError("too_large", f"{quoted(node.text)} is past the limit of {limit}")
