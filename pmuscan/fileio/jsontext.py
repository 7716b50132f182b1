"""The JSON text of every command and route."""

import itertools
import json
from collections.abc import Iterable, Iterator

# ASCII only, so the bytes are the same in every locale. Indenting would take the slow encoder.
_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def json_text(document: object) -> str:
    return _encode(document) + "\n"


def json_pieces(rows: Iterable[object]) -> Iterator[str]:
    """The json_text() of a list, a few rows at a time, so that it is never all in memory."""
    rest, separator = iter(rows), ""
    yield "["
    while some := list(itertools.islice(rest, 64)):
        yield separator + _encode(some)[1:-1]
        separator = ", "
    yield "]\n"
