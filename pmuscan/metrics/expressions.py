"""perf's metric expressions: parsed into a tree, which becomes a function. No text is ever run as code."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Hashable, Iterator, MutableMapping
from typing import Any, Literal, NamedTuple, NoReturn

from pmuscan import limits

_SYMBOL = r"(?:\\.|[\w.:?])+(?:@(?:\\.|[^@\s()\\])*@(?:\\.|[\w:])*)?"
_TOKEN = re.compile(
    rf"\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.:@\\]))|(?P<literal>#[\w.]+)"
    rf"|(?P<name>{_SYMBOL})|(?P<sign>\S))",
    re.ASCII,
)
_PRECEDENCE = {"|": 1, "^": 2, "&": 3, "<": 4, ">": 4, "+": 5, "-": 5, "*": 6, "/": 6, "%": 6}
_WORDS = {"|": "or", "^": "xor", "&": "and"}
_ARGUMENTS = {"min": 2, "max": 2, "d_ratio": 2, "source_count": 1, "aggr_nr": 1, "has_event": 1, "strcmp_cpuid_str": 1}


class Node(NamedTuple):
    """A `chain` applies its operators, one character each, from left to right. `if` has condition, then, else."""

    kind: Literal["number", "literal", "name", "call", "negate", "chain", "if"]
    text: str = ""
    children: tuple[Node, ...] = ()


class ExpressionError(ValueError):
    pass


@functools.lru_cache(maxsize=4096)
def parse_expression(text: str) -> Node:
    return _Parser(text).tree


def names_in(node: Node) -> Iterator[str]:
    """The events and metrics that some branch needs. Those that has_event() asks about are optional."""
    questions = (found for found in nodes_in(node) if found.text in ("has_event", "strcmp_cpuid_str"))
    asked = {child.text.lower() for question in questions for child in question.children}
    return (found.text for found in nodes_in(node) if found.kind == "name" and found.text.lower() not in asked)


def nodes_in(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from nodes_in(child)


class _Parser:
    def __init__(self, text: str) -> None:
        found = _TOKEN.finditer(text.rstrip())
        self._tokens = [(kind, token[kind], token.start(kind) + 1) for token in found if (kind := token.lastgroup)]
        self._tokens.append(("end", "", len(text) + 1))
        self._at = 0
        self.tree = self._conditional(0)
        if self._tokens[self._at][0] != "end":
            self._expected("an operator")

    def _conditional(self, depth: int) -> Node:
        then = self._chain(1, depth)
        if not self._take("if"):
            return then
        condition = self._chain(1, depth)
        self._expect("else")
        return Node("if", "", (condition, then, self._conditional(depth + 1)))

    def _chain(self, lowest: int, depth: int) -> Node:
        operands, operators = [self._operand(depth)], ""
        while _PRECEDENCE.get(sign := self._tokens[self._at][1], 0) >= lowest:
            self._at += 1
            operators += sign
            operands.append(self._chain(_PRECEDENCE[sign] + 1, depth))
        return Node("chain", operators, tuple(operands)) if operators else operands[0]

    def _operand(self, depth: int) -> Node:
        if depth > limits.NESTING:
            raise ExpressionError(f"nested deeper than the limit of {limits.NESTING}")
        if self._take("-"):
            return Node("negate", "", (self._operand(depth + 1),))
        if self._take("("):
            node = self._conditional(depth + 1)
            self._expect(")")
            return node
        kind, text, column = self._tokens[self._at]
        if kind in ("sign", "end") or text in ("if", "else"):
            self._expected("an event, a metric or a number")
        self._at += 1
        if kind == "number" or text == "NaN":
            return Node("number", text)
        if kind == "literal":
            return Node("literal", text[1:].lower())
        if not self._take("("):
            # Expressions write pmu/term=1/ as pmu@term\=1@, since '/', '-', ',' and '=' have other uses.
            return Node("name", re.sub(r"\\(.)", r"\1", text.replace("@", "/")))
        if text not in _ARGUMENTS:
            raise ExpressionError(f"column {column}: unknown function {text}; known: {', '.join(_ARGUMENTS)}")
        arguments = [self._conditional(depth + 1)]
        if _ARGUMENTS[text] == 2:
            self._expect(",")
            arguments.append(self._conditional(depth + 1))
        elif arguments[0].kind not in ("name", "number"):
            raise ExpressionError(f"column {column}: {text} takes a name")
        self._expect(")")
        return Node("call", text, tuple(arguments))

    def _take(self, text: str) -> bool:
        found = self._tokens[self._at][1] == text
        self._at += found
        return found

    def _expect(self, text: str) -> None:
        if not self._take(text):
            self._expected(f"'{text}'")

    def _expected(self, what: str) -> NoReturn:
        _, text, column = self._tokens[self._at]
        raise ExpressionError(f"column {column}: expected {what}, " + (f"not '{text}'" if text else "but it ends"))


def _remainder(left: float, right: float) -> float:
    """Of whole numbers, as in perf."""
    return math.fmod(int(left), int(right)) if math.isfinite(left + right) and int(right) else math.nan


def _if_known(operation: Callable[[float, float], float]) -> Callable[[float, float], float]:
    return lambda left, right: math.nan if math.isnan(left + right) else float(operation(left, right))


# NaN is a number that is not known. It spreads, unless the other side alone decides the result.
_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if b else math.nan,
    "d_ratio": lambda a, b: a / b if b else 0.0,
    "%": _remainder,
    "<": _if_known(operator.lt),
    ">": _if_known(operator.gt),
    "min": _if_known(min),
    "max": _if_known(max),
    "^": _if_known(lambda a, b: bool(a) != bool(b)),
    "&": lambda a, b: 0.0 if 0 in (a, b) else math.nan if math.isnan(a + b) else 1.0,
    "|": lambda a, b: 1.0 if abs(a) > 0 or abs(b) > 0 else a + b,
}


class Input(NamedTuple):
    """Something that a formula takes from outside. `text` is an event's spec, or the name of a clock or literal."""

    kind: Literal["event", "correction", "source_count", "aggr_nr", "latency", "clock", "literal"]
    text: str


class Unknown(float):
    """NaN, with the inputs that it waits for. With none, the formula has no value, as when it divides by zero."""

    inputs: tuple[Input, ...]

    def __new__(cls, *causes: Input | float) -> Unknown:
        self = super().__new__(cls, math.nan)
        inputs = ((cause,) if isinstance(cause, Input) else getattr(cause, "inputs", ()) for cause in causes)
        self.inputs = tuple(dict.fromkeys(itertools.chain(*inputs)))
        return self


# A formula's value from the numbers that its leaves look up. Before counting, that tells which inputs it needs.
Function = Callable[[MutableMapping[Any, float]], float]


def function_of(node: Node, leaf: Callable[[Node], Hashable]) -> Function:
    """`leaf` gives the number of a name, a #literal or a call such as has_event(), or else the key to look it up by."""
    if not node.children or (node.kind == "call" and node.text not in _OPERATIONS):
        meaning = float(node.text) if node.kind == "number" else leaf(node)
        if not isinstance(meaning, int | float):
            return operator.itemgetter(meaning)
        value = float(meaning) if math.isfinite(meaning) else Unknown()
        return lambda _: value
    if node.kind == "negate":
        return function_of(Node("chain", "-", (Node("number", "0"), *node.children)), leaf)
    first = function_of(node.children[0], leaf)
    if node.kind == "if":
        branch = functools.cache(lambda at: function_of(node.children[at], leaf))  # a dead one needs no events

        def choice(known: MutableMapping[Any, float]) -> float:
            if math.isnan(holds := first(known)):
                return Unknown(holds, branch(1)(known), branch(2)(known))
            return branch(1 if holds else 2)(known)

        return choice
    signs = zip(node.text if node.kind == "chain" else [node.text], node.children[1:], strict=True)
    steps = [(_OPERATIONS[sign], function_of(child, leaf)) for sign, child in signs]

    def chain(known: MutableMapping[Any, float]) -> float:
        left = first(known)
        for operation, operand in steps:
            result = operation(left, right := operand(known))
            left = result if math.isfinite(result) else Unknown(left, right)
        return left

    return chain


def applying(node: Node, value: Callable[[Node], float]) -> Node:
    """Without the branches that their conditions rule out."""
    if node.kind == "if" and not math.isnan(holds := value(node.children[0])):
        return applying(node.children[1 if holds else 2], value)
    return node._replace(children=tuple(applying(child, value) for child in node.children))


def readable(node: Node, in_unit: Callable[[str, float], str | None] | None = None, lowest: int = 0) -> str:
    """For people: events as specs, and logic in words. `in_unit` writes a number that a name is compared with."""
    if node.kind in ("number", "name", "literal"):
        return f"#{node.text}" if node.kind == "literal" else node.text
    if node.kind == "call":
        return f"{node.text}({', '.join(readable(child, in_unit) for child in node.children)})"
    if node.kind == "negate":
        return "-" + readable(node.children[0], in_unit, max(_PRECEDENCE.values()) + 1)
    if node.kind == "if":
        condition, then, otherwise = node.children
        text = f"{readable(then, in_unit, 1)} if {readable(condition, in_unit, 1)} else {readable(otherwise, in_unit)}"
        return f"({text})" if lowest else text
    left = node.children[0]
    text = readable(left, in_unit, _PRECEDENCE[node.text[0]])
    for at, (sign, right) in enumerate(zip(node.text, node.children[1:], strict=True)):
        is_limit = at == 0 and sign in "<>" and (left.kind, right.kind) == ("name", "number")
        limit = in_unit(left.text, float(right.text)) if in_unit and is_limit else None
        text += f" {_WORDS.get(sign, sign)} {limit or readable(right, in_unit, _PRECEDENCE[sign] + (sign not in '&|'))}"
    return f"({text})" if _PRECEDENCE[node.text[-1]] < lowest else text
