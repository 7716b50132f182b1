import errno
import io
import os
import struct

import pytest
from perfdata_builder import (
    ANY_BRANCH,
    COUNTERS,
    DIR_FORMAT,
    HOSTNAME,
    Builder,
    Event,
    counter_caps,
    hybrid_recording,
)
from support import ARM, HYBRID, run, write_files

import pmuscan
from pmuscan.errors import InputError
from pmuscan.perfdata import Feature, PerfDataError, branch_samples, inject, injection, read_header

B = Builder()
ROUND = B.record(68)
EVENTS = [Event(name, branches=ANY_BRANCH | COUNTERS) for name in "ab"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def injected(folder, data, *options, root=HYBRID):
    write_files(folder, {"in": data})
    result = run("meta", "inject", folder / "in", "-o", folder / "out", "--root", root, *options)
    assert (folder / "in").read_bytes() == data
    assert sorted(os.listdir(folder)) == (["in", "out"] if result.status == 0 else ["in"])
    return result


def parts(builder, data, bits):
    """The data section with its offset, and the bytes of each feature."""
    shape = "<QQ" if builder.order == "little" else ">QQ"
    start, size = struct.unpack_from(shape, data, 40)
    places = [struct.unpack_from(shape, data, start + size + 16 * row) for row in range(len(bits))]
    return (start, data[start : start + size]), {
        bit: data[at : at + n] for bit, (at, n) in zip(bits, places, strict=True)
    }


@pytest.mark.parametrize(("order", "word_bytes"), [("little", 8), ("big", 8), ("big", 4)])
@pytest.mark.parametrize("attrs_last", [False, True])
def test_missing_caps_are_added_and_all_else_stays(folder, order, word_bytes, attrs_last):
    builder = Builder(order, word_bytes)
    features = builder.features(EVENTS, groups=[(0, 2)]) | {1: b"odd", 40: b"", 200: b"unknown"}
    records = [builder.aux(b"trace..."), *builder.compressed(builder.sample(1, [0b1001]))]
    data = builder.file(EVENTS, records, features, attrs_last=attrs_last)
    with pytest.raises(PerfDataError, match="meta inject"):
        list(branch_samples(io.BytesIO(data)))

    result = injected(folder, data, "--json")
    assert (result.json["added"], result.err) == (["PMU_MAPPINGS", "HYBRID_TOPOLOGY", "PMU_CAPS"], "")
    copy, bits = (folder / "out").read_bytes(), sorted([*features, 16, 30, 31])
    assert copy[72:104] == builder.bitmap(bits)
    samples, sections = parts(builder, copy, bits)
    assert samples == parts(builder, data, sorted(features))[0]
    assert {bit: sections[bit] for bit in features} == features
    (sample,) = branch_samples(folder / "out", warn=pytest.fail)
    assert (sample.event, sample.entries[0].counters) == ("b", (("a", 1, False), ("b", 2, False)))


def test_a_complete_recording_is_copied_as_it_is(folder):
    data = hybrid_recording(B, "file")
    assert "nothing was missing" in " ".join(injected(folder, data).out.split())
    assert (folder / "out").read_bytes() == data


def test_recorded_facts_win_over_the_machines(folder):
    injected(folder, B.build("file", EVENTS, [ROUND], caps={"cpu_core": counter_caps(8, 8)}))
    header = read_header(folder / "out")
    assert (header.pmu_caps, header.nr_cpus_online) == ({"cpu_core": counter_caps(8, 8)}, 6)


def test_a_big_endian_copy_gets_the_hostname_bit(folder):
    builder = Builder("big")
    injected(folder, builder.file(EVENTS, [builder.record(68)], {}))
    assert HOSTNAME in read_header(folder / "out").features


@pytest.mark.parametrize(
    ("root", "arch", "cpuid", "same"),
    [
        (HYBRID, "x86_64", "GenuineIntel,6,189,1", True),
        (HYBRID, "i686", "GenuineIntel-6-BD-1", True),
        (HYBRID, "x86_64", "GenuineIntel,6,189,2", False),
        (HYBRID, "x86_64", "GenuineIntel,6,18,1", False),
        (HYBRID, "x86_64", "GenuineIntel,6", False),
        (HYBRID, "armv7l", None, False),
        (ARM, "aarch64", pmuscan.scan(ARM).cpuid, True),
        (ARM, "aarch64", "0x00000000410fd050", True),  # as older perfs write it, without variant and revision
        (ARM, "aarch64", "0x00000000410fd05f", False),
        (ARM, "aarch64", "0x00000000413fd0c1", False),
    ],
)
def test_another_cpus_recording_needs_its_own_flag(folder, root, arch, cpuid, same):
    data = B.build("file", EVENTS, [ROUND], arch=arch, cpuid=cpuid, pmus={"cpu": 4})
    result = injected(folder, data, "--force", root=root)
    if same:
        assert (result.status, result.err) == (0, "")
        return
    assert result.status == 2
    assert "--force-cpuid adds this machine's facts even so" in result.err
    forced = injected(folder, data, "--force-cpuid", root=root)
    assert "so the added facts may be wrong for it" in forced.err
    assert read_header(folder / "out").arch == arch


def test_a_cpu_id_among_the_records_is_checked_too(folder):
    records = [B.record(80, B.words(bit) + data) for bit, data in B.features(cpuid="AuthenticAMD,25,1,1").items()]
    assert "was recorded on the CPU AuthenticAMD,25,1,1" in injected(folder, B.file(EVENTS, records, {})).err


def test_what_cannot_be_confirmed_is_warned_of(folder):
    result = injected(folder, B.build("file", [Event(type=99)], [ROUND], cpuid=None))
    assert result.status == 0
    assert "has no CPU id, so nothing confirms that this machine recorded it" in result.err
    assert "uses PMU type 99, which this machine lacks" in result.err


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (hybrid_recording(B, "pipe"), "is in pipe mode; only a file-mode recording can take features"),
        (B.file(EVENTS, [ROUND], {DIR_FORMAT: B.words(1)}), "is part of a directory recording"),
        (B.file(EVENTS, [ROUND], {}, header_bytes=72), "is older than header features"),
        (B.file(EVENTS, [], {}), "perf did not finish this recording"),
        (hybrid_recording(B, "file")[:-1], "before the end of this feature; a damaged recording is not copied"),
    ],
    ids=range(5),
)
def test_refusals(folder, data, message):
    result = injected(folder, data, "--force-cpuid")
    assert result.status == 2
    assert message in result.err


def test_directories_and_pipes_are_refused(folder):
    assert "is a directory; only a file-mode" in run("meta", "inject", folder, "-o", folder / "out").err
    assert "cannot use a pipe" in run("meta", "inject", "-", "-o", folder / "out").err
    assert os.listdir(folder) == []


def test_the_output_is_never_the_input(folder):
    data = B.build("file", EVENTS, [ROUND])
    write_files(folder, {"in": data, "other": "mine"})
    os.link(folder / "in", folder / "hard")
    os.symlink("in", folder / "soft")
    for output in ("in", "hard", "soft"):
        result = run("meta", "inject", folder / "in", "-o", folder / output, "--root", HYBRID, "--force")
        assert "is the input, which is never changed" in result.err
    result = run("meta", "inject", folder / "in", "-o", folder / "other", "--root", HYBRID, "--force-cpuid")
    assert "already exists" in result.err
    assert ((folder / "in").read_bytes(), (folder / "other").read_text()) == (data, "mine")


def test_a_private_recording_stays_private(folder):
    write_files(folder, {"in": B.build("file", EVENTS, [ROUND])})
    (folder / "in").chmod(0o600)
    assert Feature.PMU_CAPS in inject(pmuscan.scan(HYBRID), folder / "in", folder / "out")
    assert (folder / "out").stat().st_mode & 0o777 == 0o600


def test_a_full_disk_leaves_the_old_output(folder, monkeypatch):
    def fill_disk(source, start, end, copy):
        copy.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(injection, "_copy_range", fill_disk)
    write_files(folder, {"in": B.build("file", EVENTS, [ROUND]), "out": "old"})
    with pytest.raises(InputError, match="no space left on device"):
        inject(pmuscan.scan(HYBRID), folder / "in", folder / "out", overwrite=True)
    assert (sorted(os.listdir(folder)), (folder / "out").read_text()) == (["in", "out"], "old")
