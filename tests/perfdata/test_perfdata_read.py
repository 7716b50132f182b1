import io
import os
import pickle
import subprocess

import pytest
from perfdata_builder import (
    A520,
    ARCH,
    CPU_PMU_CAPS,
    DIR_FORMAT,
    HOSTNAME,
    N1,
    NO_PMU,
    PMU_CAPS,
    PMU_MAPPINGS,
    SPE_CPUS,
    X925,
    Builder,
    Event,
    counter_caps,
    hybrid_recording,
    spe_recording,
)
from support import COMMAND, run, write_files

from pmuscan.perfdata import PerfDataError, SpeCpu, SpeInfo, header_document, read_header

B = Builder()
ROUND = B.record(68)
SPE = SpeInfo(2, 13, (SpeCpu(0, A520, None, 0, 0), SpeCpu(1, X925, 13, 1024, 0x70AE)))


def read(data, **options):
    return read_header(io.BytesIO(data), **options)


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, data):
        self.data = io.BytesIO(data)

    def read(self, size=-1):
        return self.data.read(min(size, 5))


class Counted(io.FileIO):
    taken = 0

    def read(self, size=-1):
        data = super().read(size)
        self.taken += len(data)
        return data


@pytest.mark.parametrize("mode", ["file", "pipe"])
@pytest.mark.parametrize(("order", "word_bytes"), [("little", 8), ("big", 8), ("big", 4)])
@pytest.mark.parametrize("attr_bytes", [64, 128, 200])
def test_every_layout_gives_the_same_facts(mode, order, word_bytes, attr_bytes):
    document = header_document(read(hybrid_recording(Builder(order, word_bytes, attr_bytes), mode)))
    assert document == {
        "mode": mode,
        "byte_order": order,
        "features": [3, 6, 7, 9, 12, 16, 17, 28, 30, 31],
        "events": ["cpu_atom/branches/", "cpu_atom/misses/", "cpu_core/branches/", "cpu_core/misses/"],
        "arch": "x86_64",
        "cpuid": "GenuineIntel,6,189,1",
        "nr_cpus_online": 6,
        "nr_cpus_available": 8,
        "pmu_mappings": {"cpu_atom": 10, "cpu_core": 4},
        "pmu_caps": {"cpu": counter_caps(), "cpu_atom": counter_caps(), "cpu_core": counter_caps(4, 4)},
        "hybrid_topology": {"cpu_atom": "4-7", "cpu_core": "0-3"},
        "warnings": [],
    }


@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_paths_streams_and_stdin_agree(tmp_path, mode):
    data = spe_recording(B, mode)
    path = write_files(tmp_path, {"a.data": data}) / "a.data"
    wanted = header_document(read_header(path))
    assert wanted["arm_spe"]["cpus"][0] == {
        "cpu": 0,
        "midr": "0x410fd801",
        "name": "Cortex-A520",
        "pmu_type": -1,
        "min_interval": 0,
        "event_filter": "0x0",
    }
    embedded = io.BytesIO(b"before" + data)
    embedded.seek(6)
    assert header_document(read_header(embedded)) == header_document(read_header(Trickle(data))) == wanted
    assert not embedded.closed
    assert run("meta", "show", path, "--json").json == run("meta", "show", "-", "--json", stdin=data).json == wanted
    piped = subprocess.run([*COMMAND, "meta", "show", "/dev/stdin", "--json"], input=data, capture_output=True)
    assert piped.stdout.decode() == run("meta", "show", path, "--json").out


def test_a_directory_has_its_header_in_the_file_named_data(tmp_path):
    write_files(tmp_path, {"data": B.file([Event()], [ROUND], B.features() | {DIR_FORMAT: B.words(1)}), "data.0": b""})
    header = read_header(tmp_path, full_scan=True)
    assert (header.mode, header.arch, header.warnings) == ("directory", "x86_64", ())


@pytest.mark.parametrize("order", ["little", "big"])
def test_the_old_magic_and_the_header_without_a_bitmap(order):
    builder = Builder(order, attr_bytes=64)
    data = builder.file([Event(type=1, config=9)], [builder.record(68)], {}, header_bytes=72)
    header = read(b"PERFFILE" + data[8:])
    assert (header.byte_order, header.features, header.warnings) == (order, (), ())
    assert header.events == ("type1/config=0x9/",)


@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_unknown_features_and_longer_sections_are_passed_over(mode):
    features = {bit: data + b"later" for bit, data in B.features(pmus={"cpu": 4}).items()} | {5: b"?", 200: b"??"}
    header = read(getattr(B, mode)([Event()], [ROUND], features))
    assert (header.arch, header.nr_cpus_online, header.pmu_mappings, header.warnings) == ("x86_64", 6, {"cpu": 4}, ())
    assert header.features == (3, 5, 6, 7, 9, 16, 200)


def test_a_longer_header_and_attrs_after_the_features():
    header = read(B.file([Event()], [ROUND], B.features([Event()]), header_bytes=128, attrs_last=True))
    assert (header.events, header.arch, header.warnings) == (("cycles",), "x86_64", ())


@pytest.mark.parametrize("word_bytes", [4, 8])
def test_a_big_endian_bitmap_needs_no_hostname(word_bytes):
    builder = Builder("big", word_bytes)
    features = builder.features() | {35: b"new"}
    del features[HOSTNAME]
    assert read(builder.file([Event()], [builder.record(68)], features)).features == (6, 7, 9, 35)


def test_the_mark_that_ends_a_pipes_features_is_no_feature():
    header = read(B.pipe([Event()], [ROUND], B.features() | {CPU_PMU_CAPS: b""}))
    assert (header.pmu_caps, header.warnings) == (None, ())


def test_features_among_the_records_of_a_file():
    records = [B.record(80, B.words(bit) + data) for bit, data in B.features(arch="i686").items()]
    header = read(B.file([Event()], records, {ARCH: B.string("x86_64")}))
    assert (header.arch, header.cpuid, header.warnings) == ("x86_64", "GenuineIntel,6,189,1", ())


def test_a_pipe_names_events_by_update_and_has_payloads_outside_records():
    tracing = B.record(66, B.pack("II", 16, 0)) + b"\xff" * 16
    data = B.pipe([Event()], [tracing, B.record(78, B.words(2, 100) + b"renamed\0"), B.spe()], {})
    for stream in (io.BytesIO(data), Trickle(data)):
        header = read_header(stream)
        assert (header.events, header.arm_spe, header.warnings) == (("renamed",), SPE, ())


@pytest.mark.parametrize("mode", ["file", "pipe"])
@pytest.mark.parametrize("order", ["little", "big"])
def test_spe_versions(mode, order):
    builder = Builder(order)

    def spe_of(record):
        header = read(spe_recording(builder, mode, [record]))
        assert header.warnings == ()
        return header.arm_spe

    assert spe_of(builder.spe()) == SPE
    assert spe_of(builder.trace_info(13, 0)) == SpeInfo(1, 13, ())
    assert spe_of(builder.spe([(5, N1, NO_PMU, 0)])).cpus == (SpeCpu(5, N1, None, 0, None),)
    assert spe_of(builder.spe([(*SPE_CPUS[0], 7, 8), (*SPE_CPUS[1], 9)], 3, [77])) == SPE._replace(version=3)
    assert spe_of(builder.trace_info(13, 0, kind=1)) is None


@pytest.mark.parametrize("mode", ["file", "pipe"])
@pytest.mark.parametrize("first", [B.sample(), B.aux(bytes(64))])
def test_a_late_spe_record_needs_a_full_scan(mode, first):
    data = spe_recording(B, mode, [ROUND, first, B.spe()])
    quick = run("meta", "show", "-", "--json", stdin=data)
    assert "arm_spe" not in quick.json
    assert "no SPE record precedes its first sample; --full-scan" in quick.err
    full = run("meta", "show", "-", "--json", "--full-scan", stdin=data)
    assert (len(full.json["arm_spe"]["cpus"]), full.err) == (2, "")


def test_a_full_scan_that_finds_nothing_says_so():
    header = read(spe_recording(B, "file", [B.sample()]), full_scan=True)
    assert header.warnings == ("stream: an SPE recording, but it has no SPE record",)


def test_an_spe_recording_is_searched_to_its_first_sample_however_far():
    assert read(spe_recording(B, "file", [ROUND * 20_000, B.spe()])).arm_spe == SPE


def test_a_pipe_that_describes_itself_last_offers_a_full_scan():
    described = B.pipe([Event()], [], B.features())
    data = described[:16] + B.sample() + described[16:]
    assert "no event is described before this record; --full-scan" in read(data).warnings[0]
    assert read(data, full_scan=True).arch == "x86_64"


@pytest.mark.parametrize("records", [[B.sample()], [ROUND * 20_000]])
def test_a_10_gb_recording_costs_the_same_reads_as_a_small_one(tmp_path, records):
    taken = []
    for hole in (8, 10 << 30):
        head, tail = B.file([Event()], records, B.features([Event()]), hole=hole)
        with open(tmp_path / "big.data", "wb") as file:
            file.write(head)
            file.seek(hole, os.SEEK_CUR)
            file.write(tail)
        with Counted(tmp_path / "big.data") as file:
            header = read_header(file)
        assert (header.arch, header.warnings) == ("x86_64", ())
        taken.append(file.taken)
    (tmp_path / "big.data").unlink()
    assert taken[0] == taken[1] < 100_000


def test_text_lays_out_the_spe_table_in_80_columns():
    cpus = [(cpu, 0x481FD010, 13, 1024, 0xFFFF0000FF06F8EA) for cpu in range(100, 160)] + [(160, 0x1234, NO_PMU, 0, 0)]
    data = spe_recording(B, "file", [B.spe(cpus)], pmus={"arm_spe_0": 13, "arm_spe_1": 14})
    out = run("meta", "show", "-", stdin=data).out
    assert "100-159  HiSilicon TSV110  0x481fd010  arm_spe_0  1024      0xffff0000ff06f8ea\n" in out
    assert "160      unknown           0x1234      none       0         0x0\n" in out
    assert "No CPU is bound to arm_spe_1." in out
    assert max(map(len, out.splitlines())) <= 80


def test_text_from_the_file_cannot_drive_the_terminal():
    evil = "\x1b[2J"
    data = B.build("file", [Event(evil)], [B.sample(branches=1)], arch=evil, pmus={evil: 4}, caps={evil: {evil: evil}})
    for command in ("show", "branches"):
        out = run("meta", command, "-", stdin=data).out
        assert "\\x1b[2J" in out
        assert "\x1b" not in out


def test_what_is_not_a_recording(tmp_path):
    os.mkfifo(tmp_path / "data")
    (tmp_path / "empty").mkdir()
    for path, cause in (
        (tmp_path / "absent", "no such file or directory"),
        (tmp_path / "empty", "is a directory with no file named 'data', so not a recording"),
        (tmp_path, "not a regular file"),
        (os.devnull, "not a regular file"),
    ):
        result = run("meta", "show", path)
        assert (result.status, result.out) == (2, "")
        assert result.err.endswith(f": {cause}\n")


def test_an_error_carries_its_place():
    with pytest.raises(PerfDataError) as caught:
        read(b"PERFILE2" + B.words(24))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path, error.section, error.offset) == ("stream", "header", 8)


def test_absent_differs_from_empty():
    bare = header_document(read(B.file([Event()], [ROUND], {})))
    empty = header_document(read(B.file([Event()], [ROUND], {PMU_MAPPINGS: bytes(4), PMU_CAPS: bytes(4)})))
    assert not {"pmu_mappings", "pmu_caps", "arch"} & bare.keys()
    assert (empty["pmu_mappings"], empty["pmu_caps"]) == ({}, {})
