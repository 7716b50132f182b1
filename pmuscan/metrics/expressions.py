"""perf's metric expressions: parsed, folded before counting, and made functions. No text is ever run as code."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable, Iterator, MutableMapping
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
    return _Parser(text).whole()


def names_in(node: Node) -> Iterator[str]:
    """The events and metrics that some branch needs. Those that has_event() asks about are optional."""
    asked = {child.text.lower() for found in _nodes(node) if found.text == "has_event" for child in found.children}
    cpuids = {
        child.text.lower() for found in _nodes(node) if found.text == "strcmp_cpuid_str" for child in found.children
    }
    return (found.text for found in _nodes(node) if found.kind == "name" and found.text.lower() not in asked | cpuids)


def literals_in(node: Node) -> Iterator[str]:
    return (found.text for found in _nodes(node) if found.kind == "literal")


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _nodes(child)


class _Parser:
    def __init__(self, text: str) -> None:
        found = _TOKEN.finditer(text.rstrip())
        self._tokens = [(kind, token[kind], token.start(kind) + 1) for token in found if (kind := token.lastgroup)]
        self._tokens.append(("end", "", len(text) + 1))
        self._at = 0

    def whole(self) -> Node:
        node = self._conditional(0)
        if self._tokens[self._at][0] != "end":
            self._expected("an operator")
        return node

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


class Value(NamedTuple):
    number: float | None  # None where it depends on something unknown, or divides by zero
    inputs: tuple[Input, ...] = ()  # the unknown ones that it waits for


# Gives the value of a leaf: a name, a #literal, or a function of a name such as has_event().
Environment = Callable[[Node], Value]
# A formula's value from the numbers that its leaves look up; NaN where it has none.
Function = Callable[[MutableMapping[Any, float]], float]


def evaluate(node: Node, environment: Environment) -> Value:
    """Where counts are unknown, the value is the formula's constants folded and the inputs that are left."""
    if node.kind == "number":
        return _finite(float(node.text))
    if _is_leaf(node):
        return environment(node)
    first = evaluate(node.children[0], environment)
    if node.kind == "if":
        if first.number is not None:  # a dead branch needs no events
            return evaluate(node.children[1 if first.number else 2], environment)
        return _unknown(first, *(evaluate(child, environment) for child in node.children[1:]))
    if node.kind == "negate":
        return Value(first.number and -first.number, first.inputs)
    for operation, child in _steps(node):
        second = evaluate(child, environment)
        number = operation(*(math.nan if value.number is None else value.number for value in (first, second)))
        first = Value(number) if math.isfinite(number) else _unknown(first, second)
    return first


def applying(node: Node, environment: Environment) -> Node:
    """Without the branches that their conditions rule out."""
    if node.kind == "if" and (holds := evaluate(node.children[0], environment).number) is not None:
        return applying(node.children[1 if holds else 2], environment)
    return node._replace(children=tuple(applying(child, environment) for child in node.children))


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


def function_of(node: Node, leaf: Callable[[Node], Function]) -> Function:
    """What evaluate() gives as a number, without walking the tree for each place and interval."""
    if node.kind == "number":
        return constant(float(node.text))
    if _is_leaf(node):
        return leaf(node)
    first = function_of(node.children[0], leaf)
    if node.kind == "negate":
        return lambda known: 0.0 - first(known)
    if node.kind == "if":
        then, otherwise = (function_of(child, leaf) for child in node.children[1:])
        return lambda known: test if math.isnan(test := first(known)) else then(known) if test else otherwise(known)
    steps = [(operation, function_of(child, leaf)) for operation, child in _steps(node)]

    def chain(known: MutableMapping[Any, float]) -> float:
        number = first(known)
        for operation, operand in steps:
            number = operation(number, operand(known))
        return number

    return chain


def constant(number: float) -> Function:
    return lambda _: number


def _is_leaf(node: Node) -> bool:
    return node.kind in ("name", "literal") or (node.kind == "call" and node.text not in _OPERATIONS)


def _steps(node: Node) -> Iterator[tuple[Callable[[float, float], float], Node]]:
    """Each operation of a chain or a call, with its right side."""
    signs = node.text if node.kind == "chain" else [node.text]
    return zip(map(_OPERATIONS.__getitem__, signs), node.children[1:], strict=True)


def _finite(number: float) -> Value:
    return Value(number if math.isfinite(number) else None)


def _unknown(*values: Value) -> Value:
    return Value(None, tuple(dict.fromkeys(wanted for value in values for wanted in value.inputs)))
