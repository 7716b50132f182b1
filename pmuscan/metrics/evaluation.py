"""A formula's value in an environment. Where counts are unknown, that is its constants folded and the events left."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from pmuscan.metrics.expressions import Node

_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": math.fmod,
    "<": operator.lt, ">": operator.gt, "min": min, "max": max, "d_ratio": lambda a, b: a / b if b else 0,
    "&": lambda a, b: bool(a and b), "|": lambda a, b: bool(a or b), "^": lambda a, b: bool(a) != bool(b),
}  # fmt: skip


class Value(NamedTuple):
    number: float | None  # None where it depends on something unknown
    events: tuple[str, ...] = ()  # the events that it waits for


# Gives the value of a leaf: a name, a #literal, or a function of a name such as has_event().
Environment = Callable[[Node], Value]


def evaluate(node: Node, environment: Environment) -> Value:
    if node.kind == "number":
        return Value(float(node.text))
    if node.kind in ("name", "literal") or (node.kind == "call" and node.text not in _OPERATIONS):
        return environment(node)
    first = evaluate(node.children[0], environment)
    if node.kind == "if":
        if first.number is not None:  # a dead branch needs no events
            return evaluate(node.children[1 if first.number else 2], environment)
        return _unknown(first, *(evaluate(child, environment) for child in node.children[1:]))
    if node.kind == "negate":
        return Value(first.number and -first.number, first.events)
    for sign, child in zip(node.text if node.kind == "chain" else [node.text], node.children[1:], strict=True):
        first = _apply(sign, first, evaluate(child, environment))
    return first


def _unknown(*values: Value) -> Value:
    return Value(None, tuple(dict.fromkeys(spec for value in values for spec in value.events)))


def _apply(sign: str, left: Value, right: Value) -> Value:
    numbers = left.number, right.number
    if sign == "&" and 0 in numbers:
        return Value(0)
    if sign == "|" and any(numbers):
        return Value(1)
    if left.number is None or right.number is None:
        return _unknown(left, right)
    try:
        return Value(float(_OPERATIONS[sign](left.number, right.number)))
    except (ArithmeticError, ValueError):
        return Value(None)
