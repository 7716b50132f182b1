"""Fuzzes the perf.data reader with atheris. Any exception but a PmuscanError is a finding, and so is a slow input.

    pip install atheris -e '.[zstd]'
    python fuzz/fuzz_perfdata.py CORPUS_FOLDER -max_total_time=300 -timeout=5 -rss_limit_mb=512

The folder is made and seeded with the tests' recordings. Real recordings may be added to it.
"""

import contextlib
import io
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pmuscan"]):
    from pmuscan import perfdata
    from pmuscan.cli import meta_text
    from pmuscan.errors import PmuscanError
    from pmuscan.fileio.jsontext import json_text
    from pmuscan.perfdata.branches import sample_document, sum_branches


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def read_everything(data):
    odd = bool(len(data) % 2)
    with contextlib.redirect_stdout(io.StringIO()):
        with contextlib.suppress(PmuscanError):
            header = perfdata.read_header((Pipe if odd else io.BytesIO)(data), full_scan=len(data) % 4 < 2)
            json_text(perfdata.header_document(header))
            meta_text.show_header(header)
            perfdata.recorded_data_source(header, 1 if odd else None, 8)
        with contextlib.suppress(PmuscanError):
            samples = list(perfdata.branch_samples(io.BytesIO(data), warn=lambda message: None))
            json_text([sample_document(sample) for sample in samples[:3]])
            meta_text.show_branches(sum_branches(samples), 3)


def seed(folder):
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "perfdata"))
    from perfdata_builder import Builder, hybrid_recording, spe_recording

    folder.mkdir(parents=True, exist_ok=True)
    for order in ("little", "big"):
        for mode in ("file", "pipe"):
            builder = Builder(order)
            (folder / f"{order}-{mode}-spe").write_bytes(spe_recording(builder, mode))
            (folder / f"{order}-{mode}-branches").write_bytes(hybrid_recording(builder, mode))
            (folder / f"{order}-{mode}-zstd").write_bytes(hybrid_recording(builder, mode, compress=True))


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    if not Path(sys.argv[1]).is_file():  # a file is a finding to run again
        seed(Path(sys.argv[1]))
    atheris.Setup(sys.argv, read_everything)
    atheris.Fuzz()
