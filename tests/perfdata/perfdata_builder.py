"""Builds recordings byte by byte, with none of the product's code, so that reader and writer cannot share a mistake."""

import struct
from typing import NamedTuple

HOSTNAME, ARCH, NRCPUS, CPUID, EVENT_DESC, PMU_MAPPINGS, GROUP_DESC = 3, 6, 7, 9, 12, 16, 17
DIR_FORMAT, CPU_PMU_CAPS, HYBRID_TOPOLOGY, PMU_CAPS = 24, 28, 30, 31
IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK = (1 << bit for bit in range(12))
IDENTIFIER = 1 << 16
ANY_BRANCH, HW_INDEX, COUNTERS = 1 << 3, 1 << 17, 1 << 19
NO_PMU = 2**64 - 1
N1, A520, X925 = 0x413FD0C1, 0x410FD801, 0x410FD850
SPE_CPUS = [(0, A520, NO_PMU, 0, 0), (1, X925, 13, 1024, 0x70AE)]


class Event(NamedTuple):
    name: str = "cycles"
    type: int = 4
    config: int = 0
    sample_type: int = IDENTIFIER | BRANCH_STACK
    branches: int = ANY_BRANCH
    read_format: int = 0


def counter_caps(nr=4, width=2):
    return {"branch_counter_nr": str(nr), "branch_counter_width": str(width)}


class Builder:
    """Event number N has the sample id 100 + N."""

    def __init__(self, order="little", word_bytes=8, attr_bytes=128):
        self.order, self.word_bytes, self.attr_bytes = order, word_bytes, attr_bytes
        self.magic = b"PERFILE2" if order == "little" else b"2ELIFREP"

    def pack(self, shape, *values):
        return struct.pack(("<" if self.order == "little" else ">") + shape, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        data = text.encode() + b"\0"
        data += bytes(-len(data) % 64)
        return self.pack("I", len(data)) + data

    def listed(self, items):
        items = list(items)
        return self.pack("I", len(items)) + b"".join(items)

    def pairs(self, pairs):
        return self.listed(self.string(name) + self.string(text) for name, text in pairs.items())

    def attr(self, event):
        fields = event.type, self.attr_bytes, event.config, 1000, event.sample_type, event.read_format, event.branches
        return self.pack("IIQQQQ32xQ", *fields).ljust(self.attr_bytes, b"\0")[: self.attr_bytes]

    def features(self, events=(), *, arch="x86_64", cpuid="GenuineIntel,6,189,1", **facts):
        found = {HOSTNAME: self.string("box"), NRCPUS: self.pack("II", 8, 6)}
        found |= {bit: self.string(text) for bit, text in ((ARCH, arch), (CPUID, cpuid)) if text}
        if events:
            found[EVENT_DESC] = self.pack("II", len(events), self.attr_bytes) + b"".join(
                self.attr(event) + self.pack("I", 1) + self.string(event.name) + self.words(100 + number)
                for number, event in enumerate(events)
            )
        if pmus := facts.pop("pmus", None):
            found[PMU_MAPPINGS] = self.listed(self.pack("I", pmus[name]) + self.string(name) for name in pmus)
        if groups := facts.pop("groups", None):
            found[GROUP_DESC] = self.listed(self.string("{anon_group}") + self.pack("II", *group) for group in groups)
        if cpu_caps := facts.pop("cpu_caps", None):
            found[CPU_PMU_CAPS] = self.pairs(cpu_caps)
        if hybrid := facts.pop("hybrid", None):
            found[HYBRID_TOPOLOGY] = self.pairs(hybrid)
        if caps := facts.pop("caps", None):
            found[PMU_CAPS] = self.listed(self.pairs(caps[name]) + self.string(name) for name in caps)
        assert not facts
        return found

    def record(self, kind, body=b""):
        return self.pack("IHH", kind, 0, 8 + len(body)) + body

    def sample(self, event=0, words=(), *, branches=None, hw_index=False):
        """For the default sample_type. Branch N goes from 0x1000 + N to 0x2000 + N."""
        count = len(words) if branches is None else branches
        entries = [word for branch in range(count) for word in (0x1000 + branch, 0x2000 + branch, 0)]
        return self.record(9, self.words(100 + event, count, *[7] * hw_index, *entries, *words))

    def spe(self, cpus=SPE_CPUS, version=2, more_header=()):
        blocks = [word for cpu, *rest in cpus for word in (0x1010101010101010, cpu, len(rest), *rest)]
        return self.trace_info(version, 4 + len(more_header), 13, len(cpus), *more_header, *blocks)

    def trace_info(self, *words, kind=4):
        return self.record(70, self.pack("I4x", kind) + self.words(*words))

    def aux(self, payload):
        return self.record(71, self.words(len(payload), 0, 0, 0, 0)) + payload

    def compressed(self, data, *, kind=83, piece=50):
        """One zstd stream, flushed and never ended as perf leaves it, in records of `piece` bytes."""
        import zstandard

        packer = zstandard.ZstdCompressor().compressobj()
        packed = packer.compress(data) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        return [self.packed_record(packed[start : start + piece], kind) for start in range(0, len(packed), piece)]

    def packed_record(self, packed, kind=83):
        return self.record(kind, packed if kind == 81 else self.words(len(packed)) + packed + bytes(-len(packed) % 8))

    def bitmap(self, bits):
        number, width = sum(1 << bit for bit in bits), 8 * self.word_bytes
        words = ((number >> shift) % 2**width for shift in range(0, 256, width))
        return b"".join(word.to_bytes(self.word_bytes, self.order) for word in words)

    def file(self, events, records, features, *, attrs_last=False, header_bytes=104, hole=0):
        """With `hole`, returns the bytes before and after a gap of that size at the end of the data section."""
        data, bits = b"".join(records), sorted(features)
        ids = self.words(*range(100, 100 + len(events)))
        events_bytes = len(ids) + len(events) * (self.attr_bytes + 16)
        data_at = header_bytes + (0 if attrs_last else events_bytes)
        at, table = data_at + len(data) + hole + 16 * len(bits), b""
        for bit in bits:
            table += self.words(at, len(features[bit]))
            at += len(features[bit])
        ids_at = at if attrs_last else header_bytes
        attrs = b"".join(self.attr(event) + self.words(ids_at + 8 * n, 8) for n, event in enumerate(events))
        places = self.words(self.attr_bytes + 16, ids_at + len(ids), len(attrs), data_at, len(data) + hole, 0, 0)
        head = (self.magic + self.words(header_bytes) + places + self.bitmap(bits)).ljust(header_bytes, b"\0")
        head = head[:header_bytes] + (b"" if attrs_last else ids + attrs) + data
        tail = table + b"".join(features[bit] for bit in bits) + (ids + attrs if attrs_last else b"")
        return (head, tail) if hole else head + tail

    def pipe(self, events, records, features):
        attrs = [self.record(64, self.attr(event) + self.words(100 + n)) for n, event in enumerate(events)]
        described = [self.record(80, self.words(bit) + features[bit]) for bit in sorted(features)]
        return b"".join([self.magic, self.words(16), *attrs, *described, *records])

    def build(self, mode, events, records, **facts):
        return getattr(self, mode)(events, records, self.features(events, **facts))


def hybrid_recording(builder, mode, *, compress=False):
    """Two groups of two, on PMUs whose counters differ in width."""
    events = [
        Event(f"{pmu}/{name}/", number, branches=ANY_BRANCH | COUNTERS)
        for pmu, number in (("cpu_atom", 10), ("cpu_core", 4))
        for name in ("branches", "misses")
    ]
    records = [builder.sample(0, [0b1101, 0b0010]), builder.sample(2, [0x3F]), builder.sample(2)]
    return builder.build(
        mode,
        events,
        [*(builder.compressed(b"".join(records)) if compress else records), builder.record(68)],
        pmus={"cpu_atom": 10, "cpu_core": 4},
        groups=[(0, 2), (2, 2)],
        hybrid={"cpu_atom": "4-7", "cpu_core": "0-3"},
        cpu_caps=counter_caps(4, 2),
        caps={"cpu_atom": counter_caps(4, 2), "cpu_core": counter_caps(4, 4)},
    )


def spe_recording(builder, mode, records=None, **facts):
    records = [builder.spe(), builder.aux(b"\xff" * 16), builder.record(68)] if records is None else records
    facts = {"arch": "aarch64", "cpuid": f"{N1:#018x}", "pmus": {"arm_spe_0": 13}} | facts
    return builder.build(mode, [Event("arm_spe_0//", 13, sample_type=IDENTIFIER)], records, **facts)
