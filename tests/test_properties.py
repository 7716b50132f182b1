import fnmatch
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import HYBRID

import pmuscan
from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.abi.formats import parse_format
from pmuscan.abi.pmunames import fold_names
from pmuscan.catalog.compat import judge_compat
from pmuscan.catalog.patterns import PatternError, glob_to_regex, matches
from pmuscan.catalog.tableset import cpuid_matches
from pmuscan.metrics.expressions import ExpressionError, parse_expression
from pmuscan.roots.pmufiles import expand_ranges
from pmuscan.roots.snapshot import parse_snapshot, snapshot_text
from pmuscan.spec.syntax import parse_spec

MACHINE = pmuscan.scan(HYBRID, user_catalogs=False)
BITS = st.sets(st.integers(0, 63), min_size=1)
WORD = st.integers(0, 2**64 - 1)


@given(BITS, WORD)
def test_a_value_fills_its_field_from_the_lowest_bit(bits, value):
    field = parse_format("config1:" + format_cpus(bits))
    value &= field.maximum
    assert field.pack(value) == sum((value >> at & 1) << bit for at, bit in enumerate(sorted(bits)))
    assert field.unpack(field.pack(value) | ~field.mask & 2**64 - 1) == value


@given(BITS, st.integers(1, 2**70))
def test_a_value_is_never_truncated(bits, excess):
    field = parse_format("config:" + format_cpus(bits))
    with pytest.raises(ValueError, match="does not fit"):
        field.pack(field.maximum + excess)


@given(st.sets(st.integers(0, 4095)))
def test_cpu_lists_round_trip(cpus):
    assert parse_cpus(format_cpus(cpus)) == tuple(sorted(cpus))


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 20))))
def test_cpu_ranges_may_overlap_and_come_in_any_order(spans):
    text = ",".join(f"{first}-{first + more}" for first, more in spans)
    assert parse_cpus(text) == tuple(sorted({cpu for first, more in spans for cpu in range(first, first + more + 1)}))


@given(st.sets(st.integers(0, 200), min_size=1))
def test_folded_names_expand_back(numbers):
    names = [f"uncore_cha_{number}" for number in sorted(numbers)]
    (folded,) = fold_names(names)
    assert expand_ranges(folded) == names


@given(st.dictionaries(st.from_regex(r"[a-z][a-z_]{0,6}", fullmatch=True), WORD, min_size=1), st.booleans())
def test_the_parser_reads_back_what_was_written(terms, in_hex):
    text = ",".join(f"{name}={hex(value) if in_hex else value}" for name, value in terms.items())
    (node,) = parse_spec(f"pmu/{text}/uk")
    assert (node.head, node.modifiers) == ("pmu", "uk")
    assert {term.name: term.value for term in node.terms} == terms
    assert all(f"pmu/{text}"[term.column - 1 :].startswith(term.name + "=") for term in node.terms)


PIECES = [*"{}/,:=?*'[] \n\0é", "cpu_core", "cpu_*", "imc", "cycles", "event", "umask", "period", "name", "cpu", "mem"]
PIECES += ["0", "0x1ff", "9" * 30, "r1a8", "u", "pp", "W", "slots", "topdown-retiring", "branch_type", "config1", "@x"]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_encodes_or_is_refused_at_a_column(spec):
    try:
        assert all(len(bytes(event.attr)) >= 64 for event in MACHINE.encode(spec))
    except pmuscan.SpecError as error:
        assert 1 <= error.column <= len(spec) + 1


@given(st.integers(0, 255), st.integers(0, 0xFFFF), st.integers(0, 255), WORD)
def test_encoded_bytes_hold_the_terms_and_decode_to_the_same_bits(code, umask, cmask, response):
    *_, event = MACHINE.encode(f"cpu_core/event={code},umask={umask},cmask={cmask},offcore_rsp={response}/")
    data = bytes(event.attr)
    assert struct.unpack_from("<IIQ", data) == (4, 64, code | (umask & 0xFF) << 8 | cmask << 24 | umask >> 8 << 40)
    assert struct.unpack_from("<Q", data, 56) == (response,)
    found = MACHINE.decode(data)
    for terms in [found.readings[0].terms, *(f"{m.name},{m.extra_terms}".rstrip(",") for m in found.matches)]:
        assert MACHINE.encode(f"cpu_core/{terms}/")[-1].attr.words == event.attr.words


@given(
    st.lists(st.sampled_from(["a", "b", ".", "+", "*", "?", "[ab]", "[!a]"]), max_size=6), st.text("ab.+", max_size=5)
)
def test_globs_agree_with_fnmatch(parts, text):
    glob = "".join(parts)
    assert matches(glob_to_regex(glob), text) == fnmatch.fnmatchcase(text, glob)


@given(st.text("a1.*?[]!^()|{},;:\\+-$", max_size=12), st.sampled_from(["auto", "glob", "regex"]))
def test_any_compat_gets_a_verdict(compat, syntax):
    assert not any(token.matched and token.invalid for token in judge_compat(compat, "a1", syntax))


@given(st.lists(st.sampled_from([*"()+-*/,@\\#", "a", "1", " if ", " else ", "max", "has_event"]), max_size=9))
def test_any_expression_parses_or_names_a_column(parts):
    try:
        assert parse_expression("".join(parts)).kind
    except ExpressionError as error:
        assert str(error).startswith("column ")


@given(st.text(min_size=1).filter(lambda name: not {"/", "\0"} & set(name) and name.strip(".")), st.binary())
def test_any_file_survives_a_snapshot(name, data):
    path = f"sys/bus/event_source/devices/{name}/caps/{name}"
    text = snapshot_text({path: data})
    assert text.isascii() and parse_snapshot(text, "s")[path] == data


@settings(max_examples=600)
@given(st.lists(st.sampled_from([*"ab-()[]|", "(a|b)", "[ab]"]), max_size=4), st.text("ab-", max_size=3))
def test_a_simple_mapfile_row_matches_as_its_regex_does(parts, cpuid):
    def outcome(match):
        try:
            return match()
        except PatternError:
            return "invalid"

    row = "".join(parts)
    assert outcome(lambda: cpuid_matches(row, cpuid, "riscv")) == outcome(lambda: matches(row, cpuid))
