"""Measures what `pmuscan export` costs on the 240-CPU Sapphire Rapids tree, over fake counters, while it is scraped.

Run it from the project's folder, with the Python of the installed pmuscan[export] that is to be measured.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
from compare import PMUSCAN

DEFAULT_INTERVAL = 10


@contextlib.contextmanager
def exporter(options: argparse.Namespace, *words: str) -> Iterator[tuple[psutil.Process, Callable[[], int]]]:
    """Its process, and a function that scrapes it and gives the number of series."""
    command = [options.tools / "ask-stat", "sapphirerapids-2s", "--run", PMUSCAN, "export", "--root", "{root}"]
    command += ["--assume-live", "--port", "0", "--json", *words, *options.export]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        url = json.loads(process.stdout.readline())["url"]

        def scrape() -> int:
            with urllib.request.urlopen(url) as answer:
                return sum(not line.startswith(b"#") for line in answer)

        try:
            yield psutil.Process(process.pid), scrape
        finally:
            process.terminate()


def processor(options: argparse.Namespace) -> str:
    """At the default interval, with a scrape in each."""
    with exporter(options) as (process, scrape):
        time.sleep(1)  # so that a scrape and the end of an interval do not meet
        scrape()
        before, start = sum(process.cpu_times()[:2]), time.monotonic()
        for _ in range(options.seconds // DEFAULT_INTERVAL):
            time.sleep(DEFAULT_INTERVAL)
            series = scrape()
        share = (sum(process.cpu_times()[:2]) - before) / (time.monotonic() - start)
        return f"{share:.2%} of a CPU, with {series} series and {process.num_fds():,} descriptors"


def memory(options: argparse.Namespace) -> str:
    """With intervals of 100 ms, and scrapes in a row."""
    sizes = {}
    with exporter(options, "-I", "100") as (process, scrape):
        for number in range(1, options.scrapes + 1):
            scrape()
            if number in (options.scrapes // 10, options.scrapes):
                sizes[number] = process.memory_info().rss / 1e6
    return ", ".join(f"{size:.1f} MB after {number:,} scrapes" for number, size in sizes.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", nargs="*", metavar="OPTION", help="after --, more options of export")
    parser.add_argument("--tools", type=Path, default=Path("../shared/tools"), help="with ask-stat")
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--scrapes", type=int, default=1000)
    options = parser.parse_args()
    for measure in (processor, memory):
        print(f"{measure.__name__}: {measure(options)}", flush=True)


if __name__ == "__main__":
    main()
