"""The JSON text of every command and route."""

from __future__ import annotations

import json


def json_text(document: object) -> str:
    """ASCII only, so the bytes are the same in every locale. A list has one item a line."""
    encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode
    if isinstance(document, list) and document:
        return "[\n" + ",\n".join(map(encode, document)) + "\n]\n"
    return encode(document) + "\n"
