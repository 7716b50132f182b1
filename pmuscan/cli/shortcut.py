"""Reads the plain command lines of `list` and `encode` without argparse, whose import costs a tenth of their time."""

from __future__ import annotations

from pmuscan.light import Any


class Shortcut:
    """Takes the same declarations as Parser. For help, a mistake or anything unusual it gives up, and Parser runs."""

    def __init__(self) -> None:
        self._options: dict[str, tuple[str, dict[str, Any]]] = {}
        self._values: dict[str, Any] = {}
        self._arguments, self._fewest = "", 0

    def examples(self, *lines: str) -> None:
        pass

    def add_argument(self, *names: str, **settings: Any) -> None:
        key = names[-1].lstrip("-").replace("-", "_")
        if names[0].startswith("-"):
            self._options |= dict.fromkeys(names, (key, settings))
            self._values[key] = settings.get("default", False if settings.get("action") == "store_true" else None)
        else:
            self._arguments, self._fewest = key, {"*": 0, "+": 1}[settings["nargs"]]

    def parse(self, words: list[str]) -> dict[str, Any] | None:
        values: dict[str, Any] = self._values | {self._arguments: []}
        rest = iter(words)
        for word in rest:
            if word == "-" or not word.startswith("-"):
                values[self._arguments].append(word)
                continue
            if word not in self._options:
                return None
            key, settings = self._options[word]
            if settings.get("action") == "store_true":
                values[key] = True
                continue
            value = next(rest, "-")
            if value.startswith("-") or value not in settings.get("choices", [value]):
                return None
            values[key] = [*values[key], value] if settings.get("action") == "append" else value
        return values if len(values[self._arguments]) >= self._fewest else None
