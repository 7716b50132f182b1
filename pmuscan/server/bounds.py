"""What one request, and all of them together, may cost. docs/service.md lists these."""

HEAD_BYTES = 48 << 10  # the request line and the headers
QUERY_BYTES = 16 << 10
BODY_BYTES = 256 << 10
SPECS = 1000
SPEC_CHARS = 4096
TERMS = 32  # of one event in a spec
TERM_REPEATS = 2
PATTERN_CHARS = 256
PATTERNS = 16  # words and globs
SPEC_EVENTS = 5000  # a name counts once for each PMU that has it
ANSWER_EVENTS = 20_000
ANSWER_BYTES = 16 << 20  # the events of a batch times the lengths of their specs
PLAN_ITEMS = 100  # specs, and metric names, in one plan
PLAN_METRICS = 128  # once groups and globs are spelt out
WORK_SECONDS = 3.0  # of CPU time

BUILT_MACHINES = 8  # the others are built again from their scans when they are asked for
OPEN_REQUESTS = 512
PIPELINED_REQUESTS = 1024  # on one connection
UNSENT_BYTES = 128 << 20
CLIENT_SECONDS = 30.0  # to send a body; a connection that stalls is dropped within twice this
SHUTDOWN_SECONDS = 5
