import pytest

from pmuscan.metrics.expressions import Input, Unknown, function_of, parse_expression

KNOWN = {"two": 2.0, "eight": 8.0, "on": 1.0, "off": 0.0}


class Known(dict):
    def __missing__(self, name):
        return Unknown(Input("event", name))


def value(text):
    """Its number, and the names that it waits for."""
    number = function_of(parse_expression(text), lambda leaf: leaf.text)(Known(KNOWN))
    return (None, tuple(wanted.text for wanted in number.inputs)) if isinstance(number, Unknown) else (number, ())


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("min(two, eight)", 2), ("min(eight, two)", 2), ("max(two, eight)", 8), ("d_ratio(two, eight)", 0.25),
        ("d_ratio(two, 0)", 0), ("eight - two - 1", 5), ("eight / two / two", 2), ("eight - two * 3", 2),
        ("(eight - two) * 3", 18), ("eight % 3", 2), ("-two + eight", 6), ("two < eight", 1), ("two < two", 0),
        ("two > eight", 0), ("two > two", 0), ("1 + 1 < 3", 1), ("two & eight", 1), ("two & 0", 0), ("0 | two", 1),
        ("0 | 0", 0), ("two ^ eight", 0), ("two ^ 0", 1), ("1 | 0 & 0", 1), ("two if #on else eight", 2),
        ("two if #off else eight", 8), ("1 if #off else 2 if #on else 3", 2), ("1e3 * .5", 500), ("two / 0", None),
    ],
)  # fmt: skip
def test_arithmetic(text, number):
    assert value(text) == (number, ())


@pytest.mark.parametrize(
    ("text", "number", "events"),
    [
        ("a / (b + a)", None, ("a", "b")),
        ("a if #on else b", None, ("a",)),
        ("a if #off else b", None, ("b",)),
        ("a if c else b", None, ("c", "a", "b")),
        ("a & #off", 0, ()),
        ("a | #on", 1, ()),
        ("-a", None, ("a",)),
    ],
)
def test_constants_fold_and_dead_branches_need_no_events(text, number, events):
    assert value(text) == (number, events)
