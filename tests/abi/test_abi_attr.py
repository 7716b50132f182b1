import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmuscan import Attr
from pmuscan.abi.attr import SIZES, stated_size, unpack_attr

HEADER = Path("/usr/include/linux/perf_event.h")
WIDTHS = {name: kind.__metadata__[0] for name, kind in Attr.__base__.__annotations__.items() if name != "byte_order"}
# What a header older than Linux 7.3's lacks, as byte offset, first bit and width.
NEWEST = {
    "defer_callchain": (40, 38, 1), "defer_output": (40, 39, 1), "aux_start_paused": (116, 0, 1),
    "aux_pause": (116, 1, 1), "aux_resume": (116, 2, 1), "config3": (128, 0, 64), "config4": (136, 0, 64),
    "sample_simd_regs_enabled": (144, 0, 16), "sample_simd_pred_reg_qwords": (146, 0, 16),
    "sample_simd_vec_reg_qwords": (148, 0, 16), "sample_simd_pred_reg_intr": (152, 0, 32),
    "sample_simd_pred_reg_user": (156, 0, 32), "sample_simd_vec_reg_intr": (160, 0, 64),
    "sample_simd_vec_reg_user": (168, 0, 64),
}  # fmt: skip
UNION_ALIASES = {"bp_addr", "kprobe_func", "uprobe_path", "bp_len", "kprobe_addr", "probe_offset", "aux_action"}
PROGRAM = r"""
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
static struct perf_event_attr attr;
#define SHOW(field) memset(&attr, 0, sizeof attr); attr.field--; \
    for (size_t at = 0; at < sizeof attr; at++) printf("%02x", ((unsigned char *)&attr)[at]); \
    printf(" %s\n", #field);
int main(void) { FIELDS return 0; }
"""


def all_ones(name, order):
    """The whole struct with one field full, less its size."""
    data = bytes(Attr(0, byte_order=order)._replace(**{name: (1 << WIDTHS[name]) - 1}))
    return (data[:4] + bytes(4) + data[8:]).ljust(SIZES[-1], b"\0")


@pytest.mark.skipif(not shutil.which("gcc") or not HEADER.exists(), reason="needs gcc and the kernel's headers")
def test_every_field_stands_where_the_c_compiler_puts_it(tmp_path):
    struct = re.search(r"^struct perf_event_attr \{(.*?)^\};", HEADER.read_text(), re.S | re.M)[1]
    declared = re.findall(r"(\w+)\s*(?::\s*\d+\s*)?[,;]", re.sub(r"/\*.*?\*/", "", struct, flags=re.S))
    names = [name for name in declared if not name.startswith("__") and name not in (*UNION_ALIASES, "size")]
    assert set(names) <= set(WIDTHS) and len(names) > 45
    source = PROGRAM.replace("FIELDS", "\n".join(f"SHOW({name})" for name in names))
    subprocess.run(["gcc", "-x", "c", "-", "-o", tmp_path / "layout"], input=source, text=True, check=True)
    lines = subprocess.check_output(tmp_path / "layout", text=True).splitlines()
    theirs = {name: bytes.fromhex(data).ljust(SIZES[-1], b"\0") for data, name in map(str.split, lines)}
    theirs["sample_freq"] = bytes(a | b for a, b in zip(theirs["sample_freq"], theirs["freq"], strict=True))
    assert {name: all_ones(name, sys.byteorder) for name in names} == theirs


@pytest.mark.parametrize("name", NEWEST)
def test_the_newest_fields(name):
    offset, bit, width = NEWEST[name]
    assert int.from_bytes(all_ones(name, "little"), "little") == (1 << width) - 1 << 8 * offset + bit


@pytest.mark.parametrize(
    ("fields", "offset", "little", "big"),
    [
        ({"disabled": True}, 40, "01", "80"),
        ({"exclude_host": True}, 42, "08", "10"),
        ({"exclude_guest": True}, 42, "10", "08"),
        ({"enable_on_exec": True}, 41, "10", "08"),
        ({"precise_ip": 1}, 41, "8000", "0080"),
        ({"read_format": 11}, 32, "0b00000000000000", "000000000000000b"),
        ({"aux_pause": True}, 116, "02", "40"),
        ({"clockid": -2}, 92, "feffffff", "fffffffe"),
    ],
)
def test_both_byte_orders(fields, offset, little, big):
    for order, expected in (("little", little), ("big", big)):
        data = bytes(Attr(0, byte_order=order)._replace(**fields))
        assert data[8:].strip(b"\0") == bytes.fromhex(expected).strip(b"\0")
        assert data[offset:].hex().startswith(expected)


@pytest.mark.parametrize(
    ("fields", "size"), [({}, 64), ({"config1": 1 << 63}, 64), ({"config2": 1}, 72), ({"config3": 1}, 136)]
)
def test_the_size_is_the_smallest_that_holds_it(fields, size):
    data = bytes(Attr(4, **fields))
    assert len(data) == stated_size(data, "little") == size


def test_a_frequency_takes_the_place_of_the_period():
    attr = Attr(4, sample_period=7)._replace(sample_freq=4000)
    assert attr.freq and not attr._replace(sample_freq=0).freq
    assert bytes(attr) == bytes(Attr(4, sample_period=4000, freq=True))


@pytest.mark.parametrize("fields", [{"precise_ip": 4}, {"config": 1 << 64}, {"config": -1}, {"bp_type": 1 << 32}])
def test_a_value_that_does_not_fit_is_refused(fields):
    with pytest.raises(ValueError, match=f"{next(iter(fields))}=.* does not fit"):
        bytes(Attr(4, **fields))


@given(
    st.fixed_dictionaries({}, optional={name: st.integers(0, (1 << bits) - 1) for name, bits in WIDTHS.items()}),
    st.sampled_from(["little", "big"]),
)
def test_any_attr_survives_unpacking(fields, order):
    data = bytes(Attr(1, byte_order=order)._replace(**fields))
    assert bytes(unpack_attr(data + b"\xff" * 9, order)) == data


def test_a_generic_event_names_its_pmu_in_the_high_half():
    assert [attr.pmu_type for attr in (Attr(0, 1), Attr(3, 10 << 32), Attr(8, 10 << 32))] == [None, 10, 8]
    assert repr(Attr(0, 1, disabled=True)) == "Attr(type=0, config=1, disabled=True, byte_order='little')"
