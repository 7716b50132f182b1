"""Stand-ins for the few names of `typing` that `list` and `encode` need; importing it costs a tenth of their time.

Type checkers see the real ones. A module that uses these needs `from __future__ import annotations`.
"""

import collections

TYPE_CHECKING = False

__all__ = ["TYPE_CHECKING", "Any", "Literal", "NamedTuple", "NoReturn", "TextIO", "cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
    from typing import Any, Literal, NamedTuple, NoReturn, TextIO
else:
    Any = NoReturn = TextIO = object

    class Literal:
        def __class_getitem__(cls, values):
            return str

    class _Record(type):
        def __new__(cls, name, bases, body):
            if not bases:
                return super().__new__(cls, name, bases, body)
            fields = body["__annotations__"]
            defaults = [body.pop(field) for field in fields if field in body]
            record = collections.namedtuple(name, fields, defaults=defaults, module=body["__module__"])
            for key, value in body.items():
                setattr(record, key, value)
            return record

    class NamedTuple(metaclass=_Record):
        pass

    class cached_property:
        """Without the lock that functools' has before Python 3.12, which shows with hundreds of PMUs."""

        def __init__(self, compute):
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self._compute.__name__] = self._compute(instance)
            return value
