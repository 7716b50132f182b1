"""Writes a machine's PMU facts in perf's own format, reads them from any perf.data, and decodes with them.

docs/perfdata.md describes each name.
"""

from pmuscan.perfdata.branches import BranchCount, BranchEntry, BranchSample, branch_samples, split_counters
from pmuscan.perfdata.data_source import DataSource, decode_data_source, recorded_data_source
from pmuscan.perfdata.header import Header, header_document, read_header
from pmuscan.perfdata.injection import inject
from pmuscan.perfdata.layout import Feature, PerfDataError
from pmuscan.perfdata.spe import SpeCpu, SpeInfo
from pmuscan.perfdata.writer import feature_bytes, machine_bytes, machine_document, spe_record, write_machine

__all__ = [
    "BranchCount",
    "BranchEntry",
    "BranchSample",
    "DataSource",
    "Feature",
    "Header",
    "PerfDataError",
    "SpeCpu",
    "SpeInfo",
    "branch_samples",
    "decode_data_source",
    "feature_bytes",
    "header_document",
    "inject",
    "machine_bytes",
    "machine_document",
    "read_header",
    "recorded_data_source",
    "spe_record",
    "split_counters",
    "write_machine",
]
