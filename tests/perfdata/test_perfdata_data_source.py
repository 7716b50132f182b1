"""The expected words are those that perf 7.3 reports for an SPE record with no event bits."""

import io

import pytest
from perfdata_builder import N1, X925, Builder, hybrid_recording, spe_recording
from support import run

from pmuscan.errors import PmuscanError
from pmuscan.perfdata import decode_data_source, read_header, recorded_data_source

B = Builder()
AMPERE, HIP12 = 0xC00FAC40, 0x480FD060
NO_LOAD, NO_STORE, L2 = 0x1E00080022, 0x1E00080024, 0x400100442


@pytest.mark.parametrize(
    ("midr", "op", "source", "data_src", "text"),
    [
        (N1, "load", 0, 0x200100142, "L1 hit"),
        (N1, "load", 8, L2, "L2 hit"),
        (0x41FFD0CF, "load", 8, L2, "L2 hit"),
        (N1, "load", 13, 0xBE00080022, "remote socket, level unknown"),
        (N1, "load", 0x108, NO_LOAD, "not available"),
        (N1, "store", 0, NO_STORE, "not available"),
        (AMPERE, "load", 0, 0x8400080442, "L2 hit, peer core"),
        (AMPERE, "load", 8, 0x200100142, "L1 hit"),
        (AMPERE, "load", 13, NO_LOAD, "not available"),
        (HIP12, "load", 7, 0xB600810002, "remote socket's cache, modified"),
        (HIP12, "load", 13, 0x1400120042, "I/O hit"),
        (HIP12, "store", 13, NO_STORE, "not available"),
        (0x410FD801, "load", 0, NO_LOAD, "not available"),
        (0x4130D0C1, "load", 0, NO_LOAD, "not available"),
        (0, "load", 0, NO_LOAD, "not available"),
    ],
)
def test_from_a_midr(midr, op, source, data_src, text):
    (row,) = run("meta", "data-source", "--midr", hex(midr), "--op", op, source, "--json").json
    assert (row["source"], row["data_src"], row["text"]) == (source, hex(data_src), text)
    assert (row["reason"] is None) == (text != "not available")


VERSION_1 = [B.trace_info(13, 0)]
ALIKE = [B.spe([(cpu, X925, 13, 0, 0) for cpu in (0, 1)])]


@pytest.mark.parametrize(
    ("data", "cpu", "reason"),
    [
        (spe_recording(B, "file"), 1, None),
        (spe_recording(B, "file"), 0, "no data source encoding is known for Cortex-A520 (MIDR 0x410fd801)"),
        (spe_recording(B, "file"), 2, "the SPE record has no CPU 2"),
        (spe_recording(B, "file"), None, "the recording's CPUs differ, so a CPU number is needed"),
        (spe_recording(B, "pipe", ALIKE), -1, None),
        (spe_recording(B, "file", VERSION_1), 7, None),
        (spe_recording(B, "file", VERSION_1), 8, "the recording has no CPU 8"),
        (spe_recording(B, "file", VERSION_1, cpuid=None), 0, "the recording has no MIDR"),
        (
            spe_recording(B, "file", VERSION_1, pmus={"armv8_cortex_a55": 8, "armv8_cortex_x1": 9}),
            0,
            "the recording's CPUs differ, and it has the MIDR of only one",
        ),
        (hybrid_recording(B, "file"), 0, "the recording has no MIDR"),
    ],
    ids=range(10),
)
def test_from_a_recording(data, cpu, reason):
    decoded = recorded_data_source(read_header(io.BytesIO(data)), cpu, 8)
    assert (decoded.data_src, decoded.reason) == (NO_LOAD if reason else L2, reason)


def test_text():
    result = run("meta", "data-source", "--recording", "-", "--cpu", 1, "8", "0x3", stdin=spe_recording(B, "pipe"))
    assert result.out.splitlines() == [
        "A load on Cortex-X925 (MIDR 0x410fd850)",
        "source  data_src      level",
        "0x8     0x400100442   L2 hit",
        "0x3     0x1e00080022  not available: not a value of the common Arm encoding",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--midr", "N1", "0"], "expected a decimal or 0x number, not 'N1'"),
        (["--midr", hex(N1), "0x10000"], "the data source 0x10000 does not fit in the packet's 16 bits"),
        (["--midr", hex(1 << 64), "0"], "is not an unsigned 64-bit number"),
        (["--midr", hex(N1), "--cpu", "1", "0"], "--cpu chooses a CPU of a --recording"),
        (["0"], "one of the arguments --midr --recording is required"),
    ],
)
def test_bad_usage(arguments, message):
    result = run("meta", "data-source", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_only_loads_and_stores_have_a_source():
    with pytest.raises(PmuscanError, match="expected the operation load or store, not 'fetch'"):
        decode_data_source(N1, 0, "fetch")
