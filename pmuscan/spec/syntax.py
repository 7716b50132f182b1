"""perf's event syntax (perf-list(1)), parsed without regard to any machine."""

import re
from typing import Literal, NamedTuple, NoReturn

from pmuscan import limits
from pmuscan.abi.terms import WORD_MASK, parse_number
from pmuscan.errors import SpecError

MODIFIERS = "ukhpPGHSDIWebRX"
_NAME = r"(?a)[\w*?\[][\w*?.\[\]!^\-]*"
_INSTANCES = r"\{[0-9a-fA-F.,]+\}(?=/)"  # uncore_imc_{0..7}/, which no group looks like
_TERM = r"(?a)@?[\w*?\[][\w*?.\[\]!\-:]*"
_VALUE = r"(?a)'[^']*'|[\w*?.\[\]!\-:|+]+"
_NUMERIC = r"0[xX][0-9a-fA-F]+|[0-9]+"
_LETTERS = r"[A-Za-z]+"
_ACCESS = r":([rwx]+)(?![A-Za-z])"
_LENGTH = r"/(?=[0-9])"


class Term(NamedTuple):
    name: str
    value: int | str | None  # None where there is no '='
    column: int
    value_column: int
    written: str = ""  # the value as text, for `name=007`


class EventNode(NamedTuple):
    """`head` is a name, a PMU, a raw code or a tracepoint's system; only a machine can tell which."""

    kind: Literal["name", "tracepoint", "numeric", "breakpoint"]
    text: str
    column: int
    head: str
    terms: tuple[Term, ...] | None = None  # None where there are no slashes
    modifiers: str = ""
    modifiers_column: int = 0
    tail: str = ""  # a tracepoint's event, or a breakpoint's access
    numbers: tuple[int, ...] = ()  # type and config, or address and length


class GroupNode(NamedTuple):
    members: tuple[EventNode, ...]
    column: int
    modifiers: str = ""
    modifiers_column: int = 0


def members_of(item: EventNode | GroupNode) -> tuple[EventNode, ...]:
    return item.members if isinstance(item, GroupNode) else (item,)


def parse_spec(spec: str) -> list[EventNode | GroupNode]:
    if len(spec) > limits.SPEC_CHARS:
        raise SpecError(spec, 1, f"longer than the limit of {limits.SPEC_CHARS} characters")
    return _Parser(spec).items()


class _Parser:
    def __init__(self, spec: str) -> None:
        self._spec = spec
        self._at = 0

    def items(self) -> list[EventNode | GroupNode]:
        items = [self._item()]
        while self._take(","):
            items.append(self._item())
        if self._peek():
            self._expected("',' or the end")
        return items

    def _item(self) -> EventNode | GroupNode:
        self._peek()
        start = self._at
        self._match(_NAME)  # a group may have a name, which only labels perf's output
        if self._instances() or not self._take("{"):
            self._at = start
            return self._event()
        brace = self._at
        members = [self._event()]
        while self._take(","):
            members.append(self._event())
        if not self._peek():
            self._refuse("this '{' is never closed", brace)
        if not self._take("}"):
            self._expected("',' or '}'")
        return GroupNode(tuple(members), start + 1, *self._modifiers(needs_colon=True))

    def _event(self) -> EventNode:
        if self._peek() == "{":
            self._refuse("groups cannot be nested")
        start = self._at
        head = (self._match(_NAME) or self._expected("an event")) + self._instances()
        node = EventNode("name", "", start + 1, head)
        if head.lower() == "mem" and self._spec.startswith(":", self._at):
            node = self._breakpoint(node)
        elif self._spec.startswith(":", self._at):
            node = self._after_colon(node)
        terms = self._terms() if self._take("/") else None
        modifiers, column = self._modifiers(needs_colon=terms is None)
        text = self._spec[start : self._at].strip()
        return node._replace(text=text, terms=terms, modifiers=modifiers, modifiers_column=column)

    def _instances(self) -> str:
        found = re.compile(_INSTANCES).match(self._spec, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else ""

    def _after_colon(self, node: EventNode) -> EventNode:
        """A config after a type, or an event after a tracepoint's system. Modifiers are left for later."""
        colon = self._at
        self._at += 1
        tail = self._match(_NAME)
        if re.fullmatch(_NUMERIC, node.head) and re.fullmatch(_NUMERIC, tail):
            numbers = self._number(node.head, node.column - 1), self._number(tail, colon + 1)
            return node._replace(kind="numeric", numbers=numbers)
        if tail.strip(MODIFIERS):
            return node._replace(kind="tracepoint", tail=tail)
        self._at = colon
        return node

    def _breakpoint(self, node: EventNode) -> EventNode:
        self._at += 1
        numbers = [self._next_number("an address")]
        if self._match(_LENGTH):
            numbers.append(self._next_number("a length"))
        access = self._match(_ACCESS)[1:]
        if len(set(access)) < len(access):
            self._refuse(f"the access '{access}' repeats a letter", self._at - len(access) + 1)
        return node._replace(kind="breakpoint", numbers=tuple(numbers), tail=access)

    def _terms(self) -> tuple[Term, ...]:
        slash = self._at
        terms: list[Term] = []
        while not self._take("/"):
            if not self._peek():
                self._refuse("the terms after this '/' have no closing '/'", slash)
            if terms and not self._take(","):
                self._expected("',' or '/'")
            terms.append(self._term())
        return tuple(terms)

    def _term(self) -> Term:
        self._peek()
        column = self._at + 1
        name = self._match(_TERM) or self._expected("a term")
        if not self._take("="):
            return Term(name, None, column, column)
        self._peek()
        start = self._at
        written = self._match(_VALUE) or self._expected(f"a value for '{name}'")
        value = self._number(written, start) if re.fullmatch(_NUMERIC, written) else written.strip("'")
        return Term(name, value, column, start + 1, written.strip("'"))

    def _modifiers(self, *, needs_colon: bool) -> tuple[str, int]:
        if not self._take(":") and needs_colon:
            return "", 0
        start = self._at
        letters = self._match(_LETTERS)
        check_modifiers(self._spec, letters, start + 1)
        return letters, start + 1

    def _next_number(self, what: str) -> int:
        start = self._at
        return self._number(self._match(_NUMERIC) or self._expected(what), start)

    def _number(self, text: str, start: int) -> int:
        if len(text) > 60 or parse_number(text) > WORD_MASK:
            self._refuse(f"{text[:40]} does not fit in 64 bits; the range is 0..{WORD_MASK:#x}", start + 1)
        return parse_number(text)

    def _peek(self) -> str:
        while self._spec[self._at : self._at + 1].isspace():
            self._at += 1
        return self._spec[self._at : self._at + 1]

    def _take(self, char: str) -> bool:
        found = self._peek() == char
        self._at += found
        return found

    def _match(self, pattern: str) -> str:
        found = re.compile(pattern).match(self._spec, self._at)
        if found and len(found[0]) > limits.NAME_CHARS:
            self._refuse(f"a name is longer than the limit of {limits.NAME_CHARS} characters")
        self._at = found.end() if found else self._at
        return found[0] if found else ""

    def _expected(self, what: str) -> NoReturn:
        found = self._spec[self._at : self._at + 1]
        self._refuse(f"expected {what}, not '{found}'" if found else f"expected {what}, but the spec ends")

    def _refuse(self, cause: str, column: int | None = None) -> NoReturn:
        raise SpecError(self._spec, column or self._at + 1, cause)


def check_modifiers(spec: str, letters: str, column: int) -> None:
    for offset, letter in enumerate(letters):
        if letter not in MODIFIERS:
            raise SpecError(spec, column + offset, f"unknown modifier '{letter}'; known: {' '.join(MODIFIERS)}")
        if letters.count(letter, 0, offset + 1) > (3 if letter == "p" else 1):
            cause = "the most precise level is ppp" if letter == "p" else f"the modifier '{letter}' is repeated"
            raise SpecError(spec, column + offset, cause)
