"""The JSON text of every command and route."""

from __future__ import annotations

import json


def json_text(document: object) -> str:
    """ASCII only, so the bytes are the same in every locale. Indenting would take the slow encoder."""
    return json.dumps(document, allow_nan=False, check_circular=False) + "\n"
