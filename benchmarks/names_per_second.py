"""Prints how many names of stdin become attrs in a second: with ROOT and CATALOG in pmuscan, else in perf's module.

pmuscan imports some code only when a name needs it. Another machine takes all the names first, so that start-up is
not timed, and the timed machine has seen only the first.
"""

import sys
import time

first, *names = sys.stdin.read().split()
if len(sys.argv) > 1:
    import pmuscan

    other, encode = (pmuscan.scan(sys.argv[1], catalogs=sys.argv[2], user_catalogs=False).encode for _ in range(2))
    for name in names:
        other(name)
else:
    from perf import parse_events as encode

encode(first)
start = time.process_time()
for name in names:
    encode(name)
print(len(names) / (time.process_time() - start))
