"""Turns the types of pmuscan.views into ones that pydantic can describe in the OpenAPI document."""

from __future__ import annotations

import functools
import operator
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import typing_extensions
from pydantic import Field

from pmuscan.views import Note


def schema_of(kind: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind) or hasattr(kind, "_fields"):
        return _object(kind)
    if origin is Annotated and isinstance(parts[1], Note):
        keywords = {key: text for note in parts[1:] for key, text in note._asdict().items() if text}
        return Annotated[schema_of(parts[0]), Field(json_schema_extra=keywords)]
    if origin is Annotated:
        return schema_of(parts[1])
    if origin in (Union, UnionType):
        return functools.reduce(operator.or_, map(schema_of, parts))
    return kind if origin in (None, Literal) else origin[tuple(map(schema_of, parts))]


@functools.cache
def _object(kind: Any) -> Any:
    """Before Python 3.12, pydantic takes only the TypedDict of typing_extensions, which the commands do without."""
    optional = getattr(kind, "__optional_keys__", ())
    fields = {key: schema_of(hint) for key, hint in get_type_hints(kind, include_extras=True).items()}
    fields |= {key: typing_extensions.NotRequired[fields[key]] for key in optional}
    made = typing_extensions.TypedDict(kind.__name__.removesuffix("Document"), fields)  # type: ignore[misc]
    made.__doc__ = kind.__doc__ if is_typeddict(kind) else None
    return made
