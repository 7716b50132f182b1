"""A formula's value in an environment. Where counts are unknown, that is its constants folded and the inputs left."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Literal, NamedTuple

from pmuscan.metrics.expressions import Node


def _remainder(left: float, right: float) -> float:
    return math.fmod(int(left), int(right))  # of whole numbers, as in perf


_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": _remainder,
    "<": operator.lt, ">": operator.gt, "min": min, "max": max, "d_ratio": operator.truediv,
    "&": lambda a, b: bool(a and b), "|": lambda a, b: bool(a or b), "^": lambda a, b: bool(a) != bool(b),
}  # fmt: skip


class Input(NamedTuple):
    """Something that a formula takes from outside. `text` is an event's spec, or the name of a clock or literal."""

    kind: Literal["event", "source_count", "aggr_nr", "latency", "clock", "literal"]
    text: str


class Value(NamedTuple):
    number: float | None  # None where it depends on something unknown, or divides by zero
    inputs: tuple[Input, ...] = ()  # the unknown ones that it waits for


# Gives the value of a leaf: a name, a #literal, or a function of a name such as has_event().
Environment = Callable[[Node], Value]


def evaluate(node: Node, environment: Environment) -> Value:
    if node.kind == "number":
        return _finite(float(node.text))
    if node.kind in ("name", "literal") or (node.kind == "call" and node.text not in _OPERATIONS):
        return environment(node)
    first = evaluate(node.children[0], environment)
    if node.kind == "if":
        if first.number is not None:  # a dead branch needs no events
            return evaluate(node.children[1 if first.number else 2], environment)
        return _unknown(first, *(evaluate(child, environment) for child in node.children[1:]))
    if node.kind == "negate":
        return Value(first.number and -first.number, first.inputs)
    for sign, child in zip(node.text if node.kind == "chain" else [node.text], node.children[1:], strict=True):
        first = _apply(sign, first, evaluate(child, environment))
    return first


def _finite(number: float) -> Value:
    return Value(number if math.isfinite(number) else None)


def _unknown(*values: Value) -> Value:
    return Value(None, tuple(dict.fromkeys(wanted for value in values for wanted in value.inputs)))


def _apply(sign: str, left: Value, right: Value) -> Value:
    numbers = left.number, right.number
    if sign == "&" and 0 in numbers:
        return Value(0)
    if sign == "d_ratio" and right.number == 0:
        return Value(0)
    if sign == "|" and any(numbers):
        return Value(1)
    if left.number is None or right.number is None:
        return _unknown(left, right)
    try:
        return _finite(float(_OPERATIONS[sign](left.number, right.number)))
    except (ArithmeticError, ValueError):
        return Value(None)
