"""Bounds on input, each far above any real machine or table. docs/limits.md lists them."""

SYSFS_FILE_BYTES = 1 << 20
CPUINFO_BYTES = 64 << 20
DOCUMENT_BYTES = 64 << 20  # an event table or a snapshot
YAML_BYTES = 8 << 20
YAML_NODES = 1_000_000  # after aliases are expanded
ARCHIVE_BYTES = 1 << 30  # the tables kept from one archive, not the archive
ARCHIVE_FILES = 100_000
NESTING = 64
CPUS = 32_768
PMUS = 32_768
MACHINE_FILES = 500_000  # what a YAML machine may expand to
SPEC_CHARS = 65_536
NAME_CHARS = 512
SPEC_EVENTS = 100_000
PATTERN_CHARS = 4096
PATTERN_REPEATS = 10_000  # the product of a regex's {n,m} counts
MATCH_SECONDS = 0.25
SEARCH_WORDS = 32
STAT_LINE_CHARS = 1 << 20  # a line of what `perf stat` printed
NETWORK_SECONDS = 30  # how long a server may send nothing, over git or http
TASK_ID = 1 << 22  # the kernel's PID_MAX_LIMIT
REPEATS = 10_000  # of `stat -r`
