"""Text into meanings, by the words of glossary.yaml: `l1d_cache_refill` is l1, data, cache and refill."""

import functools
import os
import re
from typing import Any, NamedTuple

from pmuscan.errors import InputError
from pmuscan.fileio.documents import load_document

Word = tuple[str, ...]  # the meanings of one word or phrase

_FILE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "glossary.yaml")
_LETTERS = re.compile(r"[^\W_]+")
_GLOB = re.compile(r"[_.*\-]")
_ENDINGS = ("ing", "ion", "ed", "e")
_NOT_PLURAL = frozenset(("sys", "aes", "ins", "ibs", "qos", "cas", "cops"))
_NOT_INFLECTED = frozenset(("retiring", "state", "hitme", "exception"))  # not retired, stat, hitm or except


class Topic(NamedTuple):
    asks: list[frozenset[str]]  # a query may have more words than these
    onlies: list[frozenset[str]]  # but not than these
    finds: list[frozenset[str] | str]  # meanings, or a glob for names


@functools.lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    """The same for miss, misses and missed. It need not be a word."""
    if len(word) > 4 and word.endswith("ies"):
        word = word[:-3] + "y"
    elif len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is")) and word not in _NOT_PLURAL:
        word = word[:-1]
    for ending in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= 4 and word not in _NOT_INFLECTED:
            return word[: -len(ending)]
    return word


def _stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, _LETTERS.findall(text.lower())))


class Glossary:
    def __init__(self, document: Any) -> None:
        self._phrases: dict[tuple[str, ...], Word] = {_stems(word): () for word in document["ignored"]}
        for meaning, spellings in document["synonyms"].items():
            self._phrases |= {_stems(spelling): (stem(meaning),) for spelling in (meaning, *spellings)}
        for meanings, spellings in document["compounds"].items():
            self._phrases |= {_stems(spelling): tuple(map(stem, meanings.split())) for spelling in spellings}
        self._longest: dict[str, int] = {}
        for phrase in self._phrases:
            self._longest[phrase[0]] = max(len(phrase), self._longest.get(phrase[0], 0))
        self.plain = frozenset(map(stem, document["plain"]))
        self.contrary = frozenset(map(stem, document["contrary"]))
        self.broad = frozenset(map(stem, document["broad"]))
        self.dispensable = list(map(stem, document["dispensable"]))
        self.rivals = [frozenset(map(stem, rivals)) for rivals in document["rivals"]]
        self.also = {stem(word): tuple(map(stem, more)) for word, more in document["also"].items()}
        self.topics = [
            Topic(
                list(map(self.meanings, topic.get("ask", ()))),
                list(map(self.meanings, topic.get("only", ()))),
                [find if _GLOB.search(find) else self.meanings(find) for find in topic["find"]],
            )
            for topic in document["topics"]
        ]

    def words(self, text: str) -> list[Word]:
        stems, words, at = _stems(text), [], 0
        while at < len(stems):
            word: Word = (stems[at],)
            size = 1
            for length in range(self._longest.get(stems[at], 0), 0, -1):
                if (found := self._phrases.get(stems[at : at + length])) is not None:
                    word, size = found, length
                    break
            if word:
                words.append(word)
            at += size
        return words

    def meanings(self, text: str) -> frozenset[str]:
        return frozenset(meaning for word in self.words(text) for meaning in word)

    @functools.cached_property
    def vocabulary(self) -> dict[str, Word]:
        """Each single word that it knows, with its meanings."""
        asked = {
            meaning: (meaning,) for topic in self.topics for ask in (*topic.asks, *topic.onlies) for meaning in ask
        }
        return asked | {phrase[0]: word for phrase, word in self._phrases.items() if len(phrase) == 1 and word}


@functools.cache
def glossary() -> Glossary:
    with open(_FILE, "rb") as file:
        return Glossary(load_document(file.read(), _FILE, InputError).raw)
