"""PMU names: their instance numbers, their order, and how siblings fold into one."""

import re
from collections.abc import Iterable

from pmuscan.abi.cpulist import runs

_LONGEST_LIST = 24  # characters between the braces
_DIGITS = re.compile(r"([0-9]+)")


def is_instance(name: str, stem: str, *, core: bool = False) -> bool:
    """Whether `name` is `stem`, or `stem` with an instance number."""
    if not name.startswith(stem):
        return False
    suffix = name[len(stem) :]
    if not suffix:
        return True
    if suffix[0] == "_":
        # On a core PMU, _a72 is a product. Elsewhere hex needs a digit or three places: _df is a name, _a0 a number.
        number = suffix[1:]
        is_hex = not core and not number.strip("0123456789abcdef") and (len(number) > 2 or not number.isalpha())
        return number.isdigit() or (is_hex and number != "")
    if core or not all(number.isdigit() for number in suffix.split("_", 1)):
        return False
    # Digits joined to a word are an instance in imx8_ddr0, but not in i915, amd_l3, hv_24x7 or cbox_1|0.
    word = stem.rpartition("_")[2]
    return len(word) > 1 and word[0].isalpha() and word[-1].isalpha()


def split_instance(name: str, *, core: bool = False) -> tuple[str, str]:
    """The part that siblings share, with any '_', and the instance number ('' if there is none)."""
    stem, _, number = name.rpartition("_")
    if stem and number and is_instance(name, stem, core=core):
        return stem + "_", number
    stem = name.rstrip("0123456789")
    return (stem, name[len(stem) :]) if is_instance(name, stem, core=core) else (name, "")


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def natural_key(name: str) -> str:
    """Sorts cha_2 before cha_10."""
    parts = _DIGITS.split(name)
    for at in range(1, len(parts), 2):
        parts[at] = parts[at].zfill(20)
    return "\0".join(parts)


def fold_names(names: Iterable[str]) -> list[str]:
    """Siblings as one name each: uncore_cha_{0..59}, uncore_iio_{0..3,5}."""
    families: dict[str, list[str]] = {}
    for name in names:
        stem, number = split_instance(name, core=_names_a_product(name))
        families.setdefault(stem if number else name + "/", []).append(number)
    return [_fold(stem.rstrip("/"), numbers) for stem, numbers in families.items()]


def _names_a_product(name: str) -> bool:
    """_a72 and _e1 read as hex numbers, but are no instances."""
    suffix = name.rpartition("_")[2]
    return "_" in name and len(suffix) <= 4 and suffix[:1].islower() and suffix[1:].isdigit()


def _fold(stem: str, numbers: list[str]) -> str:
    if len(set(numbers)) == 1:
        return stem + numbers[0]
    if all(number.isdigit() and len(number) < 10 and str(int(number)) == number for number in numbers):
        numbers = [str(first) if first == last else f"{first}..{last}" for first, last in runs(map(int, numbers))]
    return f"{stem}{{{','.join(numbers)}}}"


def folded(names: Iterable[str]) -> str:
    """For a message, where a long list keeps only its ends: arm_dmc620_{10008c000,...,50008dc00}."""
    return ", ".join(map(_shortened, fold_names(names)))


def folded_in_full(names: Iterable[str]) -> str:
    """For where the names are the answer."""
    return ", ".join(fold_names(names))


def is_long(fold: str) -> bool:
    """Whether one of fold_names() lists too many instances to read."""
    return len(fold.partition("{")[2]) > _LONGEST_LIST


def _shortened(fold: str) -> str:
    stem, _, numbers = fold.partition("{")
    parts = numbers.split(",")
    return f"{stem}{{{parts[0]},...,{parts[-1]}" if is_long(fold) and len(parts) > 3 else fold
