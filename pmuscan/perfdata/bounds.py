"""Bounds on a perf.data, each far above any real recording. docs/perfdata.md lists them."""

EVENTS = 16_384
SAMPLE_IDS = 1 << 22
SECTION_ITEMS = 16_384  # the PMUs, caps or names of one section
SECTION_STRING_BYTES = 16 << 20  # with their padding
SECTION_TEXT_BYTES = 512 << 10  # without
RECORDS_SEARCHED = 10_000  # for the SPE record, in a recording that has no SPE event
ZSTD_WINDOW_BYTES = 128 << 20  # what `perf record -z22` uses
BRANCHES_SUMMED = 1_000_000
WARNINGS = 20
