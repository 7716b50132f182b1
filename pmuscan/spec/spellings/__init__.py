"""Other tools' spellings of events, as perf's. They are tried only after perf's syntax has refused a spec."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pmuscan import limits
from pmuscan.errors import SpecError
from pmuscan.spec.event import Event, Refusal, warned
from pmuscan.spec.spellings.translation import Translation, is_foreign, translate

if TYPE_CHECKING:
    from pmuscan.spec.encoder import Encoder

# A member of a list or group, up to any terms. The first two choices step over a breakpoint's length and over terms.
_MEMBER = re.compile(
    r"\bmem:\w+/[0-9]|/(?:'[^']*'|[^/'])*/|(?:^|(?<=[,{]))\s*(?!mem:)(?P<word>[\w.:=\-]+)(?=\s*(?:[,}/]|$))", re.ASCII
)


def perf_spelling(encoder: Encoder, spec: str) -> str:
    """The spec with each event of another tool respelt. Raises SpecError for one that cannot be."""
    return _respelled(encoder, spec)[0]


def encode_respelled(encoder: Encoder, spec: str, refusal: SpecError) -> list[Event]:
    """For a spec that perf's syntax met with `refusal`, which stands if no other tool's spelling is in it."""
    text, translations = _respelled(encoder, spec)
    if not translations:
        raise refusal
    try:
        events = encoder.encode_perf(text)
    except SpecError as error:
        column = _column_before(error.column, translations)
        raise SpecError(spec, column, error.cause, error.suggestions, error.kind) from None
    doubts = {found.text: found.doubt for _, found in translations if found.doubt}
    return [warned(event, doubts[event.name]) if event.name in doubts else event for event in events]


def without_foreign_syntax(spec: str) -> str:
    """For checking syntax with no machine: what only another tool could mean becomes a name of the same length."""

    def blanked(member: re.Match[str]) -> str:
        word = member["word"] or ""
        is_perfs = word.count(":") < 2 and not re.search(r":.*=", word)
        return member[0] if is_perfs else member[0].replace(":", "_").replace("=", "_")

    return _MEMBER.sub(blanked, spec) if len(spec) <= limits.SPEC_CHARS else spec


def _respelled(encoder: Encoder, spec: str) -> tuple[str, list[tuple[range, Translation]]]:
    """The new text, and what took the place of each stretch of the old."""
    text, end = "", 0
    translations = []
    for member in _MEMBER.finditer(spec) if len(spec) <= limits.SPEC_CHARS else ():
        word = member["word"]
        if word and len(word) <= limits.NAME_CHARS and is_foreign(encoder, word) and not _is_perfs(encoder, word):
            start = member.start("word")
            try:
                found = translate(encoder, word)
            except Refusal as refusal:
                column, near = start + (refusal.column or 1), refusal.suggestions if encoder.suggest else ()
                raise SpecError(spec, column, refusal.cause, near, refusal.kind) from None
            text, end = text + spec[end:start] + found.text, member.end("word")
            translations.append((range(start, end), found))
    return text + spec[end:], translations


def _is_perfs(encoder: Encoder, word: str) -> bool:
    try:
        encoder.encode_perf(word)
    except SpecError:
        return False
    return True


def _column_before(column: int, translations: list[tuple[range, Translation]]) -> int:
    """A column of the respelt text as one of the user's."""
    for old, new in translations:
        if column <= old.start:
            break
        if column <= old.start + len(new.text):
            return old.start + 1
        column += len(old) - len(new.text)
    return column
