import io
import json
import sys

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from perfdata_builder import (
    ADDR,
    ANY_BRANCH,
    BRANCH_STACK,
    CALLCHAIN,
    COUNTERS,
    CPU,
    DIR_FORMAT,
    GROUP_DESC,
    HW_INDEX,
    ID,
    IDENTIFIER,
    IP,
    PERIOD,
    RAW,
    READ,
    STREAM_ID,
    TID,
    TIME,
    Builder,
    Event,
    counter_caps,
    hybrid_recording,
)
from support import HYBRID, run, write_files

import pmuscan
from pmuscan.errors import PmuscanError
from pmuscan.perfdata import PerfDataError, branch_samples, layout, read_header, split_counters

B = Builder()
ASKS = ANY_BRANCH | COUNTERS
PAIR = [Event("a", branches=ASKS), Event("b", branches=ASKS)]
CPU_FACTS = {"pmus": {"cpu": 4}, "cpu_caps": counter_caps(), "groups": [(0, 2)]}
WIDTHS = {"cpu_atom": counter_caps(4, 2), "cpu_core": counter_caps(4, 4)}
HYBRID_PMUS = {"cpu_atom": 10, "cpu_core": 4}


def counts(data, warnings=None):
    samples = branch_samples(io.BytesIO(data), warn=pytest.fail if warnings is None else warnings.append)
    return [(s.event, [{c.event: c.value for c in entry.counters} for entry in s.entries]) for s in samples]


@pytest.mark.parametrize("mode", ["file", "pipe"])
@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("compress", [False, True])
def test_each_pmu_has_its_own_width(mode, order, compress):
    atom, core = ("cpu_atom/branches/", "cpu_atom/misses/"), ("cpu_core/branches/", "cpu_core/misses/")
    assert counts(hybrid_recording(Builder(order), mode, compress=compress)) == [
        (atom[0], [{atom[0]: 1, atom[1]: 3}, {atom[0]: 2, atom[1]: 0}]),
        (core[0], [{core[0]: 15, core[1]: 3}]),
        (core[0], []),
    ]


def test_fields_belong_to_the_members_that_asked():
    events = [Event("leader"), Event("x", branches=ASKS), Event("y"), Event("x", branches=ASKS), Event("alone")]
    records = [B.sample(0, [0b1001]), B.sample(4, branches=1), B.sample(2, [0b0100])]
    assert counts(B.build("file", events, records, **CPU_FACTS | {"groups": [(0, 4)]})) == [
        ("leader", [{"x": 1, "x#2": 2}]),
        ("alone", [{}]),
        ("y", [{"x": 0, "x#2": 1}]),
    ]


@given(st.sampled_from(["little", "big"]), st.integers(0, 2**11 - 1), st.integers(0, 31), st.booleans(), st.booleans())
def test_the_stack_is_found_after_any_other_fields(order, bits, read_format, hw_index, identifier):
    builder = Builder(order)
    words, sample_type = builder.words, bits | BRANCH_STACK | (IDENTIFIER if identifier else ID)
    times, per_value = bin(read_format & 3).count("1"), 1 + bin(read_format & 0b10100).count("1")
    values = [2, *[9] * (times + 2 * per_value)] if read_format & 8 else [9] * (times + per_value)
    fields = [
        (IDENTIFIER, words(101)),
        (IP, words(0xFFFF800000001234)),
        (TID, builder.pack("II", 7, 8)),
        (TIME, words(55)),
        (ADDR, words(9)),
        (ID, words(101)),
        (STREAM_ID, words(9)),
        (CPU, builder.pack("II", 3, 0)),
        (PERIOD, words(9)),
        (READ, words(*values)),
        (CALLCHAIN, words(2, 9, 9)),
        (RAW, builder.pack("I", 12) + b"\xff" * 12),
        (BRANCH_STACK, words(1, *[9] * hw_index, 0x10, 0x20, 0, 0b1110)),
    ]
    record = builder.record(9, b"".join(data for bit, data in fields if sample_type & bit) + words(9))
    events = [Event(name, 4, 0, sample_type, ASKS | HW_INDEX * hw_index, read_format) for name in "ab"]
    (sample,) = branch_samples(io.BytesIO(builder.build("file", events, [record], **CPU_FACTS)))
    kept = ((IP, 0xFFFF800000001234), (TID, 7), (TID, 8), (CPU, 3), (TIME, 55))
    entries = ((0x10, 0x20, (("a", 2, False), ("b", 3, True))),)
    assert sample == ("b", entries, *(value if bits & bit else None for bit, value in kept))


@pytest.mark.parametrize(
    ("event", "facts", "wanted"),
    [
        (Event(type=0, config=4 << 32), {"pmus": HYBRID_PMUS, "caps": WIDTHS, "cpu_caps": counter_caps()}, 15),
        (Event(type=3, config=10 << 32), {"pmus": HYBRID_PMUS, "caps": WIDTHS}, 3),
        (Event(type=0), {"pmus": {"cpu": 4}, "cpu_caps": counter_caps()}, 3),
        (Event(type=4), {"cpu_caps": counter_caps()}, 3),
        (Event("cpu_core/x/", 4), {"caps": WIDTHS}, 15),
        (Event(type=0), {"pmus": HYBRID_PMUS, "caps": dict.fromkeys(HYBRID_PMUS, counter_caps())}, 3),
        (Event(type=0), {"pmus": HYBRID_PMUS, "caps": WIDTHS}, "the header does not tell its PMU"),
        (Event(type=10), {"cpu_caps": counter_caps()}, "the header does not tell its PMU"),
        (Event(type=10), {"pmus": HYBRID_PMUS, "cpu_caps": counter_caps()}, "width for the PMU cpu_atom; on the"),
        (Event(), {"pmus": {"cpu": 4}}, "no usable branch_counter_nr and branch_counter_width for the PMU cpu"),
        (Event(), {"cpu_caps": counter_caps(4, "two")}, "no usable branch_counter_nr"),
        (Event(), {"cpu_caps": counter_caps(4, 32)}, "4 branch counters of 32 bits do not make a 64-bit word"),
    ],
)
def test_whose_caps_apply(event, facts, wanted):
    data = B.build("file", [event._replace(branches=ASKS)], [B.sample(0, [0xFF])], **facts)
    if isinstance(wanted, int):
        assert counts(data) == [(event.name, [{event.name: wanted}])]
    else:
        result = run("meta", "branches", "-", "--json", stdin=data)
        assert (result.status, result.out) == (2, "")
        assert wanted in result.err


@pytest.mark.parametrize(
    ("events", "features", "message"),
    [
        (PAIR, B.features(PAIR, **CPU_FACTS | {"cpu_caps": counter_caps(1)}), "2 events ask for branch counters, but"),
        (PAIR, B.features(PAIR, **CPU_FACTS | {"groups": [(0, 3)]}), "a group that ends at event 3, of 2 events"),
        (PAIR, B.features(PAIR, **CPU_FACTS) | {GROUP_DESC: b"?"}, "cannot be read without the event groups"),
        ([Event(sample_type=BRANCH_STACK)] * 2, {}, "the events do not all have an id"),
        ([PAIR[0], PAIR[1]._replace(type=10)], B.features(pmus=HYBRID_PMUS, caps=WIDTHS, groups=[(0, 2)]), "different"),
    ],
    ids=range(5),
)
def test_counters_are_never_guessed(events, features, message):
    with pytest.raises(PerfDataError, match=message):
        counts(B.file(events, [B.sample(0, [1])], features), [])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (B.sample(7, [1]), "a sample is left out: no event has its id, 107"),
        (B.record(9), "a sample is left out: it ends before its id"),
        (B.record(9, B.words(100)), "a sample of a is left out: it ends before its branch stack"),
        (B.sample(0, branches=2), "a sample of a is left out: 2 branches and their counters cannot fit in it"),
    ],
    ids=range(4),
)
def test_a_bad_sample_costs_only_itself(bad, message):
    warnings = []
    assert counts(B.build("file", PAIR, [bad, B.sample(1, [6])], **CPU_FACTS), warnings) == [("b", [{"a": 2, "b": 1}])]
    assert warnings == [f"stream: data, offset 0x198: {message}"]


def test_a_directory_is_read_file_by_file(tmp_path):
    files = {f"data.{n}": b"".join(B.compressed(B.sample(branches=n))) for n in range(11)}
    header = B.file([Event()], [B.record(68)], {DIR_FORMAT: B.words(1)})
    write_files(tmp_path, files | {"data": header, "renamed": header})
    for path in (tmp_path, tmp_path / "data"):
        assert [len(sample.entries) for sample in branch_samples(path, warn=pytest.fail)] == list(range(11))
    assert "name the directory for the rest" in run("meta", "branches", tmp_path / "renamed").err
    (tmp_path / "data.3").unlink()
    (tmp_path / "data.5").write_bytes(b"cut")
    result = run("meta", "branches", tmp_path, "--json")
    assert len(result.out.splitlines()) == 9
    assert "has no data.3, so samples may be missing" in result.err
    assert "data.5: data, offset 0x0: the file ends inside a record's header" in result.err


def test_both_kinds_of_compressed_record_and_several_frames():
    frames = b"".join(zstandard.compress(B.sample(branches=n)) for n in (1, 2))
    records = [B.packed_record(frames), B.sample(branches=3), *B.compressed(B.sample(branches=4), kind=81, piece=7)]
    assert [len(entries) for _, entries in counts(B.build("file", [Event()], records))] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([B.packed_record(b"not zstd")], "cannot be unpacked"),
        ([B.record(83, B.words(99))], "99 bytes of compressed data cannot fit in their record"),
        (B.compressed(bytes(64)), "holds a record of the impossible size 0"),
        (B.compressed(B.packed_record(b"")), "a compressed record holds another"),
        (B.compressed(B.sample()[:-1]), "the compressed data ends inside a record"),
    ],
    ids=range(5),
)
def test_bad_compressed_data(records, message):
    warnings = []
    assert counts(B.build("file", [Event()], [B.sample(), *records]), warnings) == [("cycles", [])]
    assert [message in warning for warning in warnings] == [True]


def test_without_zstandard_only_the_samples_are_out_of_reach(monkeypatch):
    data = hybrid_recording(B, "file", compress=True)
    monkeypatch.setitem(sys.modules, "zstandard", None)
    assert read_header(io.BytesIO(data), full_scan=True).branch_counters("cpu_core") == (4, 4)
    result = run("meta", "branches", "-", stdin=data)
    assert (result.status, result.out) == (2, "")
    assert "pip install 'pmuscan[zstd]'" in result.err


def test_json_is_a_line_for_each_sample():
    data = B.build("pipe", PAIR, [B.sample(0, [0b1101]), B.sample(1)], **CPU_FACTS)
    entry = {"from": "0x1000", "to": "0x2000", "counters": {"a": 1, "b": 3}, "saturated": ["b"]}
    lines = run("meta", "branches", "-", "--json", stdin=data).out.splitlines()
    assert list(map(json.loads, lines)) == [{"event": "a", "entries": [entry]}, {"event": "b", "entries": []}]


def test_text_sums_each_branch(monkeypatch):
    data = B.build("file", PAIR, [B.sample(0, [0b1101, 0b0110]), B.sample(0, [0b0110]), B.sample(0)], **CPU_FACTS)
    assert run("meta", "branches", "-", stdin=data).out.splitlines() == [
        "a: 3 samples, 2 branches",
        "  #0  a",
        "  #1  b",
        "  from      to  taken  #0   #1",
        "0x1000  0x2000      2   3    4+",
        "0x1001  0x2001      1   2    1",
        "",
        "+ marks a lower bound: the counter was saturated at least once.",
    ]
    assert "4+\nand 1 more\n" in run("meta", "branches", "-", "--top", 1, stdin=data).out
    monkeypatch.setattr(layout, "MOST_BRANCHES_SUMMED", 1)
    result = run("meta", "branches", "-", stdin=data)
    assert "0x1000  0x2000      2   3    4+" in result.out
    assert "a: 1 entries are past the limit of branches to sum" in result.err


def test_a_recording_without_branches_is_a_no():
    result = run("meta", "branches", "-", stdin=B.build("file", [Event(sample_type=IP)], [B.record(9, B.words(1))]))
    assert result == (1, "", "pmuscan: no sample has a branch stack; `perf record -b` records them\n")
    cut = run("meta", "branches", "-", stdin=B.build("pipe", [Event()], [B.sample()])[:-1])
    assert (cut.status, cut.out) == (1, "")
    assert cut.err.endswith("pmuscan: what could be read has no sample with a branch stack\n")


def test_a_bare_word():
    layout = pmuscan.scan(HYBRID).pmus["cpu_core"].branch_counters
    assert split_counters(0b11_10_01, layout, ["a", "b"]) == (("a", 1, False), ("b", 2, False))
    assert split_counters(0xF3, (2, 4)) == (("0", 3, False), ("1", 15, True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, None), "cannot be split without the PMU's caps branch_counter_nr and branch_counter_width"),
        ((1, (0, 2)), "0 branch counters of 2 bits do not make a 64-bit word"),
        ((1, (1, 2), "ab"), "2 events ask for branch counters, but the PMU has 1"),
        ((-1, (4, 2)), "is not an unsigned 64-bit number"),
    ],
)
def test_a_bare_word_that_cannot_be_split(arguments, message):
    with pytest.raises(PmuscanError, match=message):
        split_counters(*arguments)
