import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from perfdata_builder import (
    ARCH,
    EVENT_DESC,
    GROUP_DESC,
    N1,
    NRCPUS,
    PMU_CAPS,
    PMU_MAPPINGS,
    Builder,
    Event,
    hybrid_recording,
    spe_recording,
)
from support import ARM, run

import pmuscan
from pmuscan.perfdata import PerfDataError, branch_samples, header_document, layout, machine_bytes, read_header

B = Builder()
ROUND = B.record(68)
MAGIC = 0x1010101010101010
RECORDINGS = {
    "file": hybrid_recording(B, "file"),
    "big-endian file": hybrid_recording(Builder("big", 4), "file"),
    "pipe": hybrid_recording(B, "pipe"),
    "zstd pipe": hybrid_recording(B, "pipe", compress=True),
    "SPE file": spe_recording(B, "file"),
    "SPE pipe": spe_recording(B, "pipe"),
}
FACTS = ("arch", "cpuid", "nr_cpus_online", "nr_cpus_available", "pmu_mappings", "hybrid_topology", "arm_spe")


def read(data):
    return read_header(io.BytesIO(data))


def patched(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


@pytest.mark.parametrize("name", [*RECORDINGS, "written"])
def test_every_truncation_is_noticed_and_invents_nothing(name):
    data = RECORDINGS.get(name) or machine_bytes(pmuscan.scan(ARM))
    whole = read(data)
    assert not whole.warnings
    for size in range(len(data)):
        try:
            header = read(data[:size])
        except PerfDataError as error:
            assert (size < 104, error.section) == (True, "header")
            continue
        assert all(getattr(header, fact) in (None, getattr(whole, fact)) for fact in FACTS)
        assert all(whole.pmu_caps[pmu] == caps for pmu, caps in (header.pmu_caps or {}).items())
        # A pipe does not give its length, so a cut that costs no fact cannot be seen.
        assert header.warnings or (header.mode == "pipe" and header == whole), size


@pytest.mark.parametrize("name", ["file", "pipe", "zstd pipe"])
def test_every_truncation_gives_the_first_samples_or_a_refusal(name):
    data = RECORDINGS[name]
    whole = list(branch_samples(io.BytesIO(data)))
    silent = 0
    for size in range(len(data)):
        warnings = []
        try:
            samples = list(branch_samples(io.BytesIO(data[:size]), warn=warnings.append))
        except PerfDataError:
            continue
        assert [sample.entries for sample in samples] == [sample.entries for sample in whole[: len(samples)]]
        silent += not warnings
    assert silent <= (20 if "pipe" in name else 0)  # only between two records of a pipe


@given(st.sampled_from(sorted(RECORDINGS)), st.data())
def test_overwritten_bytes_give_no_traceback(name, draw):
    data = RECORDINGS[name]
    for _ in range(draw.draw(st.integers(1, 4))):
        new = draw.draw(st.sampled_from([b"\xff" * 8, bytes(8), b"\xff" * 4]) | st.binary(min_size=1, max_size=4))
        data = patched(data, draw.draw(st.integers(0, len(data) // 4)) * 4, new)
    for command in (["show", "--full-scan"], ["show", "--json"], ["branches"]):
        result = run("meta", *command, "-", stdin=data)
        assert result.status == 0 or result.err


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "header, offset 0x0: the file is empty"),
        (b"PERFI", "header, offset 0x5: the file ends here"),
        (b"#!/bin/sh\n", "header, offset 0x0: not a perf.data: it starts with b'#!/bin/s', not PERFILE2"),
        (b"\x1f\x8b\x08", "header, offset 0x0: not a perf.data: packed with gzip; unpack it first"),
        (b"PERFILE2" + B.words(40), "header, offset 0x8: no perf writes a header of 40 bytes"),
        (RECORDINGS["file"][:60], "header, offset 0x3c: the file ends here"),
        (
            patched(RECORDINGS["file"], 40, B.words(8)),
            "header, offset 0x28: the data section starts at 0x8, inside the header of 104 bytes",
        ),
    ],
    ids=range(7),
)
def test_refusals(data, message):
    assert run("meta", "show", "-", stdin=data) == (2, "", f"pmuscan: error: stream: {message}\n")


@pytest.mark.parametrize(
    ("bit", "section", "message"),
    [
        (PMU_MAPPINGS, b"\xff" * 12, "PMU_MAPPINGS, offset 0x118: 4294967295 PMUs cannot fit in the 8 bytes"),
        (PMU_CAPS, B.pack("II", 1, 2**31) + bytes(64), "PMU_CAPS, offset 0x11c: 2147483648 caps cannot fit"),
        (ARCH, B.pack("I", 2**31) + b"x86", "ARCH, offset 0x118: a string has the length 2147483648, with 3 bytes"),
        (ARCH, B.pack("I", 3) + b"x86", "ARCH, offset 0x118: a string has no closing NUL"),
        (NRCPUS, B.pack("I", 4), "NRCPUS, offset 0x11c: 4 bytes are needed, but 0 are left"),
        (NRCPUS, B.pack("II", 2, 4), "NRCPUS, offset 0x118: 4 CPUs are online, of 2 available"),
        (EVENT_DESC, B.pack("II", 1, 2**31) + bytes(9), "EVENT_DESC, offset 0x120: 2147483648 bytes are needed"),
        (EVENT_DESC, B.features([Event()] * 2)[EVENT_DESC], "it names 2 events, but the file has 1"),
        (GROUP_DESC, B.listed([B.string("g") + B.pack("II", 0, 2)] * 2), "overlaps the one before"),
        (PMU_MAPPINGS, B.listed([B.pack("II", 4, 1) + b"\0"] * 20_000), "past the limit of 16384 items"),
        (ARCH, B.string("x" * (2 << 20)), "the text is past the limit of 512 KiB"),
    ],
    ids=range(11),
)
def test_a_bad_section_costs_only_itself(bit, section, message):
    header = read(B.file([Event()], [ROUND], {bit: section}))
    assert len(header.warnings) == 1
    assert message in header.warnings[0]
    assert not set(FACTS) & header_document(header).keys()
    assert read(B.file([Event()], [ROUND], B.features() | {bit: section})).cpuid == "GenuineIntel,6,189,1"


@pytest.mark.parametrize(
    ("offset", "word", "message"),
    [
        (16, 0, "attrs, offset 0x70: 144 bytes do not hold whole attrs of 0 bytes each"),
        (32, 2**63, "attrs, offset 0x70: its 9223372036854775808 bytes run past the end of the file"),
        (24, 0, "attrs, offset 0x0: it overlaps the header or the data section"),
        (0xF8, 2**63, "sample ids, offset 0x68: its 9223372036854775808 bytes run past the end of the file"),
        (0x100, 68, "data, offset 0x100: a record has the impossible size 0"),
        (0x100, 68 | 16 << 48, "data, offset 0x100: a record of 16 bytes runs past the section's end, at 0x108"),
        (0x108, 2**64 - 1, "HOSTNAME, offset 0xffffffffffffffff: the file ends at"),
        (0x108, 0x100, "HOSTNAME, offset 0x100: it overlaps the header or the data section"),
    ],
)
def test_a_bad_pointer_leaves_the_other_facts(offset, word, message):
    header = read(patched(B.file([Event()], [ROUND], B.features()), offset, B.words(word)))
    assert [message in warning for warning in header.warnings] == [True]
    assert header.arch == "x86_64"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([2], "8 bytes are needed, but 0 are left"),
        ([1, 4, 13, 0], "SPE version 1 has 2 words, and this record has not"),
        ([2, 3, 13, 0], "an SPE header needs 4 words, not 3"),
        ([2, 2**60, 13, 0], "bytes are needed, but 0 are left"),
        ([2, 4, 13, 2**60], "1152921504606846976 CPUs cannot fit in the 0 bytes that are left"),
        ([2, 4, 13, 1, 5, 0, 3, N1, 13, 0], "a CPU's block starts with 0x5, not 0x1010101010101010"),
        ([2, 4, 13, 1, MAGIC, 0, 9, N1, 13, 0], "9 parameters cannot fit in the 24 bytes that are left"),
        ([2, 4, 13, 1, MAGIC, 0, 2, N1, 13, 0], "CPU 0 needs 3 parameters, not 2"),
        ([2, 4, 13, 2, MAGIC, 0, 3, N1, 13, 0, MAGIC, 0, 3, 1, 13, 0], "CPU 0 is described twice, in different ways"),
    ],
)
def test_a_bad_spe_record(words, message):
    header = read(spe_recording(B, "file", [B.trace_info(*words)]))
    assert (header.arm_spe, header.arch, len(header.warnings)) == (None, "aarch64", 1)
    assert header.warnings[0].startswith("stream: AUXTRACE_INFO, offset 0x1")
    assert header.warnings[0].endswith(message)


def test_an_unfinished_recording_gives_its_records_and_no_features():
    data = B.file([Event()], [B.spe(), B.sample(branches=2)], {})
    data = patched(patched(data, 48, B.words(0)), 72, B.bitmap([ARCH]))
    header = read(data)
    assert header.warnings == (
        "stream: data, offset 0x100: its size is 0: perf did not finish this recording, so it has no header features",
    )
    assert (header.features, len(header.arm_spe.cpus)) == ((), 2)
    with pytest.warns(RuntimeWarning, match="did not finish"):
        assert [len(sample.entries) for sample in branch_samples(io.BytesIO(data))] == [2]


def test_warnings_are_bounded():
    header = read(B.pipe([Event()], [B.record(80, B.words(ARCH) + b"?")] * 1000 + [ROUND], {}))
    assert len(header.warnings) == layout.MOST_WARNINGS + 1
    assert header.warnings[-1] == "stream: has more than 20 faults; the rest are not shown"


def test_a_zstd_bomb_is_unpacked_a_little_at_a_time():
    filler = B.record(3, bytes(65_520))
    records = B.compressed(filler * 1024 + B.sample(branches=1), piece=60_000)
    data = B.build("file", [Event()], records)
    assert len(data) < 20_000
    tracemalloc.start()
    try:
        samples = list(branch_samples(io.BytesIO(data)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(samples) == 1
    assert peak < 20 << 20
