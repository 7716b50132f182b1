"""Numbers and `name=value` lists, as sysfs, event tables and specs all write them."""

import functools

WORDS = ("config", "config1", "config2", "config3", "config4")
WORD_MASK = (1 << 64) - 1
EVENT_DETAILS = (".scale", ".unit", ".per-pkg", ".snapshot")  # the files beside an event's own in sysfs


def parse_number(text: str) -> int:
    """Decimal or 0x hex. A leading zero does not mean octal."""
    if text.isalnum() and text.isascii() and len(text) <= 64:  # int() would take signs, spaces and '_' too
        try:
            return int(text, 16 if text.startswith(("0x", "0X")) else 10)
        except ValueError:
            pass
    raise ValueError(f"expected a decimal or 0x number, not '{text[:40]}'")


def parse_word(text: str, bits: int = 64) -> int:
    if (number := parse_number(text)) >> bits:
        raise ValueError(f"{text} does not fit in {bits} bits")
    return number


def parse_scale(text: str) -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = 0.0
    if not 0 < scale < float("inf"):
        raise ValueError(f"expected a positive number such as 6.1e-5, not '{text[:40]}'")
    return scale


def format_scale(scale: float) -> str:
    return repr(scale).removesuffix(".0")


@functools.lru_cache(maxsize=1024)  # siblings repeat the same few
def clean_terms(text: str) -> str:
    """A checked list of terms, each `name`, `name=number` or `name=?`, without the spaces around its signs."""
    terms = []
    for term in text.strip().rstrip(",").split(","):
        name, sign, value = map(str.strip, term.partition("="))
        try:
            if not (name.isascii() and name.replace("-", "_").replace(".", "_").isidentifier()):
                raise ValueError
            if sign and value != "?":
                parse_number(value)
        except ValueError:
            raise ValueError(f"expected terms such as event=0x3c,umask=1, not '{text[:60]}'") from None
        terms.append(name + sign + value)
    return ",".join(terms)


def term_names(terms: str) -> list[str]:
    return [term.partition("=")[0] for term in terms.split(",") if term]


def term_value(terms: str, name: str) -> int | None:
    """None where the term is absent, or is a parameter."""
    value = next((term.partition("=")[2] for term in terms.split(",") if term.startswith(name + "=")), "?")
    return None if value == "?" else parse_number(value)


def parameters(terms: str) -> tuple[str, ...]:
    """The terms that the user must give a value."""
    return tuple(term[:-2] for term in terms.split(",") if term.endswith("=?")) if "?" in terms else ()


def show_number(value: int) -> str:
    return str(value) if value < 10 else hex(value)
