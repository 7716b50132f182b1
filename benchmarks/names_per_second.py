"""Prints how many names of stdin become attrs in a second: with ROOT and CATALOG in pmuscan, else in perf's module."""

import sys
import time

if len(sys.argv) > 1:
    import pmuscan

    encode = pmuscan.scan(sys.argv[1], catalogs=sys.argv[2], user_catalogs=False).encode
else:
    from perf import parse_events as encode

first, *names = sys.stdin.read().split()
encode(first)
start = time.process_time()
for name in names:
    encode(name)
print(len(names) / (time.process_time() - start))
