"""Searching a machine's events and metrics: most of the query first, then the fewest words that were not asked for."""

import fnmatch
import functools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from pmuscan import limits
from pmuscan.errors import PmuscanError
from pmuscan.metrics.bindings import Metric
from pmuscan.resolve import generic
from pmuscan.resolve.listing import EventInfo, named_events
from pmuscan.resolve.support import SUPPORTED, UNSUPPORTED
from pmuscan.search.glossary import Word, glossary, stem
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import one_typo_away

# Scores count in words: 1 is the cost of a word in a name that the query did not ask for.
_WHOLE_QUERY = 24.0
_EXACT_NAME = 24.0
_PLAIN_WORD, _PART_OF_WORD, _CONTRARY_WORD = 0.1, 0.3, 2.5
_MOST_WORDS = 6.0  # a long name that has the whole query stays above a short one that has half
_LATER_ANSWER, _NOT_THE_TOPIC = 0.45, 1.2
_KNOWN_ANSWER = 0.1  # the words of a name that a topic gives count only so much
_SAME_FAMILY, _MOST_FAMILY = 0.35, 2.0
_LEAST_SHARE = 0.6  # of the query, so one word of two is not enough
_SPREAD = 11.0  # answers this far below the best are dropped
_PLAIN_WEIGHT, _UNKNOWN_WEIGHT, _BROAD_WEIGHT = 1.0, 1.5, 2.8
# How well a meaning answers a query, by where it stands.
_NAMED, _IMPLIED, _DESCRIBED, _FILED = 1.0, 0.9, 0.65, 0.4
# What is added to the score, where 1 is as much as one word too many in a name.
_STD, _GENERIC, _CORE, _DRIVER_NAMED, _METRIC, _DOUBTFUL = 3.5, 1.2, 0.8, 0.3, 0.3, -0.3
_GENERIC_NAMES = frozenset((*generic.CORE_EVENTS, *generic.SOFTWARE_EVENTS))


class Hit(NamedTuple):
    """One answer of a search. Use the fields by name; their order may change."""

    kind: Literal["event", "metric"]
    name: str  # as `encode` or `-M` takes it
    pmus: tuple[str, ...]
    description: str = ""


class _Candidate(NamedTuple):
    hit: Hit
    name: str  # in lower case, without its PMU
    words: list[Word]  # of its name
    credits: dict[str, float]  # for each meaning that it has
    standing: float


def _metrics(metrics: Iterable[Metric]) -> Iterator[_Candidate]:
    named: dict[str, list[Metric]] = {}
    for metric in metrics:
        named.setdefault(metric.name, []).append(metric)
    for name, rows in named.items():
        hit = Hit("metric", name, tuple(dict.fromkeys(row.pmu for row in rows)), rows[0].description)
        yield _candidate(hit, name, "", " ".join(rows[0].groups), _STD if name.startswith("std.") else _METRIC)


def _events(events: Iterable[EventInfo], pmus: Mapping[str, Pmu]) -> Iterator[_Candidate]:
    for spec, family, infos in named_events((info for info in events if info.support.status != UNSUPPORTED), pmus):
        first, owners = infos[0], dict.fromkeys(pmu for info in infos for pmu in info.pmus)
        description = next(filter(None, (info.description or info.long_description for info in infos)), "")
        if family:
            standing = _DRIVER_NAMED if first.source == "sysfs" else 0.0
        elif first.name.lower() not in _GENERIC_NAMES:
            standing = _CORE
        else:  # most CPUs lack some of the generic cache events, and only the kernel can tell which
            standing = _DOUBTFUL if first.topic == "legacy cache" and first.support.status != SUPPORTED else _GENERIC
        hit = Hit("event", spec, tuple(owners), description)
        yield _candidate(hit, first.name or family, family, first.topic, standing)


def _candidate(hit: Hit, name: str, pmu: str, topic: str, standing: float) -> _Candidate:
    words, also = glossary().words(name), glossary().also
    named = [meaning for word in words for meaning in word]
    described = _meanings(hit.description) - glossary().broad  # such as "per thousand instructions"
    credits = dict.fromkeys(_meanings(topic), _FILED) | dict.fromkeys(described, _DESCRIBED)
    for meaning in (*named, *_meanings(pmu)):
        credits |= dict.fromkeys((meaning, *also.get(meaning, ())), _IMPLIED)
    return _Candidate(hit, name.lower(), words, credits | dict.fromkeys(named, _NAMED), standing)


@functools.lru_cache(maxsize=1024)  # variants share their topic, PMU and often their description
def _meanings(text: str) -> frozenset[str]:
    return glossary().meanings(text)


class _Sense(NamedTuple):
    """One way to take a query."""

    weights: dict[str, float]
    required: frozenset[str] = frozenset()
    cost: float = 0.0
    glob: str = ""  # for names that count as having the required meanings


class Searcher:
    """Reads a machine's names once, for any number of queries."""

    def __init__(self, events: Iterable[EventInfo], metrics: Iterable[Metric], hardware: Hardware) -> None:
        self._pool = pool = [*_metrics(metrics), *_events(events, hardware.pmus)]
        self._known = {meaning for one in pool for meaning in one.credits}
        self._frequencies = Counter(name for one in pool for name, credit in one.credits.items() if credit >= _IMPLIED)

    def search(self, query: str) -> list[Hit]:
        """Best first. Raises PmuscanError for a query past the limit."""
        if len(query) > limits.SPEC_CHARS or len(re.findall(r"[^\W_]+", query)) > limits.SEARCH_WORDS:
            raise PmuscanError(f"a search is longer than the limit of {limits.SEARCH_WORDS} words")
        asked = [meaning for word in glossary().words(query) for meaning in _understood(word, self._known)]
        scores = next(filter(None, map(self._scores, _ever_shorter(asked))), {})
        exact = _letters(query)
        for one in self._pool if exact else ():
            if exact in (_letters(one.hit.name), _letters(one.hit.name.removeprefix("std."))):
                scores[one.hit] = _WHOLE_QUERY + _EXACT_NAME + one.standing
        return _in_order([(score, hit) for hit, score in scores.items()])

    def _scores(self, asked: Sequence[str]) -> dict[Hit, float]:
        pool, known = self._pool, self._known
        weights = {meaning: _weight(meaning, self._frequencies[meaning], len(pool), known) for meaning in asked}
        scores: dict[Hit, float] = {}
        for sense in _senses(weights):
            for one in _fitting(pool, sense):
                if (score := _score(one, sense, weights)) is not None:
                    scores[one.hit] = max(score, scores.get(one.hit, -math.inf))
        return scores


def _ever_shorter(asked: list[str]) -> Iterator[list[str]]:
    """The query, and then without each more of its dispensable words, if it has a subject besides them."""
    yield asked
    words = glossary()
    if set(asked).difference(words.dispensable, words.plain, words.broad):
        for word in words.dispensable:
            if word in asked:
                asked = [meaning for meaning in asked if meaning != word]
                yield asked


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _understood(word: Word, known: set[str]) -> Word:
    """A word that nothing here has may be cut short, run on, or mistyped."""
    vocabulary, text = glossary().vocabulary, word[0]
    if len(word) > 1 or text in known or text in vocabulary or len(text) < 4 or not text.isalpha():
        return word
    spellings = {meaning: (meaning,) for meaning in known} | vocabulary
    for cut in range(2, len(text) - 2):
        if stem(text[:cut]) in vocabulary and text[cut:] in vocabulary:
            return tuple(glossary().meanings(f"{text[:cut]} {text[cut:]}"))
    longer = sorted((other for other in spellings if other.startswith(text)), key=lambda other: (len(other), other))
    found = longer or one_typo_away(text, sorted(spellings))
    return spellings[found[0]] if found else word


def _weight(meaning: str, frequency: int, total: int, known: set[str]) -> float:
    """Rare meanings tell more. One of the field's that this machine lacks tells most, so that no other stands in."""
    if meaning in glossary().plain:
        return _PLAIN_WEIGHT
    if meaning in glossary().broad:
        return _BROAD_WEIGHT
    if meaning not in known and meaning not in glossary().vocabulary:
        return _UNKNOWN_WEIGHT
    return 3 + math.log(1 + total / (1 + frequency)) / 2


def _senses(weights: dict[str, float]) -> Iterator[_Sense]:
    """The query as it stands, and each answer of the topics that it fits."""
    if not weights:
        return
    optional = {meaning for meaning, weight in weights.items() if weight <= _UNKNOWN_WEIGHT}
    topics = glossary().topics
    fits = [(ask, topic) for topic in topics for ask in topic.asks if ask <= weights.keys()]
    fits += [
        (ask, topic) for topic in topics for ask in topic.onlies if weights.keys() - optional <= ask <= weights.keys()
    ]
    fits = [(ask, topic) for ask, topic in fits if not any(ask < other for other, _ in fits)]
    yield _Sense(weights, cost=_NOT_THE_TOPIC if fits else 0.0)
    for ask, topic in fits:
        # In "stalled backend cycles" the topic already says what is counted.
        rest = {meaning: weights[meaning] for meaning in weights if meaning not in ask | glossary().broad}
        share = sum(weights[meaning] for meaning in ask)
        for position, find in enumerate(topic.finds):
            cost = _LATER_ANSWER * position**0.75
            if isinstance(find, str):
                yield _Sense({meaning: weights[meaning] for meaning in ask} | rest, ask, cost, find)
            else:
                yield _Sense(dict.fromkeys(find, share / len(find)) | rest, find, cost)


def _fitting(pool: list[_Candidate], sense: _Sense) -> list[_Candidate]:
    if sense.glob:
        fits = re.compile(fnmatch.translate(sense.glob)).match
        return [one for one in pool if fits(one.name)]
    for meaning in sense.required:
        pool = [one for one in pool if one.credits.get(meaning, 0) >= _IMPLIED]
    return pool


def _score(one: _Candidate, sense: _Sense, asked: dict[str, float]) -> float | None:
    credits = one.credits | dict.fromkeys(sense.required, _NAMED) if sense.glob else one.credits
    found = sum(weight * credits.get(meaning, 0) for meaning, weight in sense.weights.items())
    share = found / sum(sense.weights.values())
    if share < _LEAST_SHARE or _is_rival(one, asked):
        return None
    surplus = _surplus(one.words, sense.weights.keys() | asked.keys()) * (_KNOWN_ANSWER if sense.glob else 1)
    standing = one.standing if surplus < _CONTRARY_WORD else min(one.standing, 0.0)  # it is about another thing
    return _WHOLE_QUERY * share - _MOST_WORDS * math.tanh(surplus / _MOST_WORDS) - sense.cost + standing


def _is_rival(one: _Candidate, asked: dict[str, float]) -> bool:
    """Whether it is about stores where loads were asked for, or another cache level."""
    for rivals in glossary().rivals:
        wanted = rivals & asked.keys()
        has = {meaning for meaning in rivals if one.credits.get(meaning, 0) >= _IMPLIED}
        if wanted and has and not wanted & has:
            return True
    return False


def _surplus(words: Sequence[Word], asked: set[str]) -> float:
    """What a name says beyond the query, which is what makes it a variant."""
    words_of, cost, seen = glossary(), 0.0, set(asked)
    contrary = words_of.contrary.union(*(rivals for rivals in words_of.rivals if rivals & asked))
    for word in words:
        used = any(meaning in asked or asked.intersection(words_of.also.get(meaning, ())) for meaning in word)
        fresh = [meaning for meaning in word if meaning not in seen]
        seen.update(fresh)
        telling = [meaning for meaning in fresh if meaning not in words_of.plain]
        if contrary.intersection(fresh):
            cost += _CONTRARY_WORD
        elif telling:
            cost += _PART_OF_WORD * len(telling) if used else 1.0
        elif fresh and not used:
            cost += _PLAIN_WORD
    return cost


def _in_order(scored: list[tuple[float, Hit]]) -> list[Hit]:
    """Each further variant of one event gives way a little, so that the first few answers differ."""
    seen: Counter[str] = Counter()
    spread = []
    for score, hit in sorted(scored, key=_rank):
        family = hit.name if hit.kind == "metric" else hit.name.partition(".")[0].rstrip("0123456789")
        spread.append((score - min(seen[family] * _SAME_FAMILY, _MOST_FAMILY), hit))
        seen[family] += 1
    best = max((score for score, _ in scored if score < _WHOLE_QUERY + _EXACT_NAME / 2), default=0.0)
    return [hit for score, hit in sorted(spread, key=_rank) if score > best - _SPREAD]


def _rank(scored: tuple[float, Hit]) -> tuple[float, int, str]:
    return -round(scored[0], 6), len(scored[1].name), scored[1].name
