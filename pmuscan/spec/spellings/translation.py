"""One event in libpfm4's or Intel's spelling, `prefix::EVENT:MASK:suffix`, into perf's."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pmuscan.abi.pmunames import split_instance
from pmuscan.resolve import generic
from pmuscan.spec.builder import raw_code
from pmuscan.spec.event import Refusal
from pmuscan.spec.spellings import perfnames
from pmuscan.spec.spellings.names import Names, differences, numbers_of
from pmuscan.spec.spellings.papi import preset_refusal
from pmuscan.spec.spellings.prefixes import pmus_of_prefix, section_of
from pmuscan.spec.spellings.suffixes import Suffix, format_terms, letters_of, read_suffix, terms_of
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.spec.encoder import Encoder


class Translation(NamedTuple):
    text: str
    doubt: str = ""


class _Parts(NamedTuple):
    prefix: str
    event: str
    pieces: list[tuple[str, int]]  # the unit masks and suffixes as written, each with its column


def _parts(word: str) -> _Parts:
    prefix, colons, rest = word.partition("::") if "::" in word else ("", "", word)
    start = len(prefix + colons)
    event = rest.partition(":")[0]
    pieces = [(piece[1], start + piece.start(1) + 1) for piece in re.finditer(r":([^:]*)", rest)]
    return _Parts(prefix.lower(), event, pieces)


def is_foreign(encoder: Encoder, word: str) -> bool:
    """Whether it looks more like another tool's event than like a slip in perf's syntax."""
    prefix, event, pieces = _parts(word)
    name = event.lower()
    if prefix or name.startswith(("papi_", *perfnames.STARTS)):
        return True
    names = Names(encoder.index, section_of(encoder.hardware))
    if not pieces:
        return name in names.renamed or any(known.startswith(name + ".") for known in names.renamed if event.isupper())
    if names.family(name):
        return True
    if generic.core_event(name) or name in generic.SOFTWARE_EVENTS or raw_code(name[:16], 0) is not None:
        # Lone letters after one of perf's own names, as in cycles:i, are slips in its modifiers.
        keys = [suffix.key for piece in pieces if (suffix := read_suffix(*piece))]
        return len(keys) == len(pieces) and any(keys) and (len(pieces) > 1 or len(pieces[0][0]) > 1)
    if names.terms(name) and len(pieces) == 1 and not read_suffix(*pieces[0]):
        return False  # an unknown modifier
    # No tracepoint's system is in upper case.
    return event.isupper() or name in names.renamed or bool(names.terms(name))


def translate(encoder: Encoder, word: str) -> Translation:
    """Raises Refusal, whose column counts within the word."""
    prefix, event, pieces = _parts(word)
    if event.lower().startswith("papi_"):
        raise preset_refusal(event)
    if not event or not all(text for text, _ in pieces):
        raise Refusal("expected an event, a unit mask or a modifier after each ':'")
    if prefix == "perf" and pieces and encoder.hardware.tracefs.find(event, pieces[0][0]):
        return Translation(word.partition("::")[2])
    event, is_kernels = event.lower(), prefix in perfnames.PREFIXES or event.lower().startswith(perfnames.STARTS)
    pmus = pmus_of_prefix(encoder.hardware, prefix) if prefix and prefix not in perfnames.PREFIXES else []
    section = section_of(encoder.hardware, pmus)
    names = Names(encoder.index, section, pmus)
    if not (encoder.hardware.core_pmus or pmus or is_kernels or names.terms(event) or event.startswith("unc_")):
        raise encoder.no_core_pmu()
    masks, suffixes = _masks_and_suffixes(names, event, pieces)
    if masks == ["load_latency"] and any(suffix.key == "ldlat" for suffix in suffixes):
        masks = ["load_latency_gt_4"]  # the tables name each threshold, which ldlat then replaces
    if not masks and not names.terms(event) and raw_code(event, 0) is not None:
        name = event
    else:
        name = perfnames.kernel_name(event, masks) if is_kernels else names.resolve(event, masks)
    spelt = _spelt(encoder, name, names.terms(name), bool(pmus), suffixes)
    if (prefix or masks) and (theirs := differences(section).disputed.get(name)):
        return spelt._replace(doubt=f"libpfm4 encodes this name as {theirs}; the code here is that of Linux's table")
    return spelt


def _masks_and_suffixes(names: Names, event: str, pieces: list[tuple[str, int]]) -> tuple[list[str], list[Suffix]]:
    masks: list[str] = []
    suffixes = []
    for text, column in pieces:
        suffix = read_suffix(text, column)
        # UNC_C_LLC_VICTIMS:E and UNC_P_POWER_STATE:C0 are unit masks.
        if suffix and (text.islower() or not names.terms(".".join((event, *masks, text.lower())))):
            suffixes.append(suffix)
        elif text.lower() not in masks:
            masks.append(text.lower())
    return masks, suffixes


def _spelt(encoder: Encoder, name: str, found: dict[Pmu, str], chosen: bool, suffixes: list[Suffix]) -> Translation:
    """`chosen` says that a prefix has picked the PMUs, which the text must then name."""
    pmus = list(found) or list(encoder.hardware.core_pmus)
    terms, letters = terms_of(suffixes, pmus), letters_of(suffixes)
    own = [numbers_of(definition) for definition in found.values()]
    terms = {term: value for term, value in terms.items() if term == "cpu" or _changes(own, term, value)}
    target = _one_name(pmus)
    replaced = [term for term in terms if any(term in fields for fields in own)]
    if replaced and target and own.count(own[0]) == len(own):
        # perf would OR the new value into the event's own, so only plain terms mean the same to it.
        return Translation(f"{target}/{format_terms(own[0] | terms)}/{letters}")
    if chosen and (pmus[0].kind != "core" or len(encoder.hardware.core_pmus) > len(pmus)):
        listed = ",".join(filter(None, (name, format_terms(terms))))
        targets = [target] if target else [pmu.name for pmu in pmus]
        return Translation(",".join(f"{pmu}/{listed}/{letters}" for pmu in targets))
    if not terms:
        return Translation(f"{name}:{letters}" if letters else name)
    doubt = f"given this spelling, perf would OR {replaced[0]} into the event's own value" if replaced else ""
    return Translation(f"{name}/{format_terms(terms)}/{letters}", doubt)


def _changes(own: list[dict[str, int]], term: str, value: int) -> bool:
    return any(fields.get(term, 0) != value for fields in own or [{}])


def _one_name(pmus: list[Pmu]) -> str | None:
    """One PMU's name, or the name that uncore siblings share."""
    if len(pmus) == 1:
        return pmus[0].name
    stems = {split_instance(pmu.name)[0].rstrip("_") for pmu in pmus}
    return stems.pop() if len(stems) == 1 and pmus[0].kind != "core" else None
