"""Gets a catalog from where the user says it is: a path, a URL, a git repository, or the installed perf."""

from __future__ import annotations

import contextlib
import http.client
import io
import os
import re
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pmuscan import limits
from pmuscan.catalog.archive import Metered, Readable, unpack_tables
from pmuscan.catalog.locations import catalog_in, open_catalog
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import Catalog, LooseCatalog
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import DiskFiles, Files, MemoryFiles, cause_of, is_archive, read_head
from pmuscan.version import __version__

PERF = "perf"
UPSTREAM = "https://github.com/torvalds/linux.git"
_KERNEL_TABLES = "tools/perf/pmu-events/arch"
_NETWORK_SECONDS = 60

Progress = Callable[[int, int | None], None]  # bytes so far, and in all where that is known


class Fetched(NamedTuple):
    catalog: Catalog
    version: str = ""


class _WebPage(CatalogError):
    pass


def is_git(source: str) -> bool:
    return source.rstrip("/").endswith(".git") or source.startswith(("git://", "git+", "ssh://", "git@", "file://"))


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*@", "", text)


@contextlib.contextmanager
def fetch(source: str, ref: str | None, progress: Progress | None) -> Iterator[Fetched]:
    """The catalog can be read until the block ends."""
    is_web = source.lower().startswith(("http://", "https://"))
    is_folder = os.path.isdir(source) and not os.path.isfile(os.path.join(source, "HEAD"))
    if source == PERF:
        yield _from_perf()
    elif ref or (is_git(source) and not is_folder):
        with _clone(source, ref) as fetched:
            yield fetched
    elif is_web:
        with contextlib.ExitStack() as stack:
            try:
                fetched = _download(source, progress)
            except _WebPage as page:  # a repository's front page has the address that git takes
                try:
                    fetched = stack.enter_context(_clone(source, None))
                except CatalogError:
                    raise page from None
            yield fetched
    elif "://" in source:
        raise CatalogError(without_credentials(source), "only http, https and git URLs are understood")
    else:
        yield _from_disk(source, progress)


def _from_disk(path: str, progress: Progress | None) -> Fetched:
    if os.path.isdir(path):
        return Fetched(open_catalog(path), _kernel_version(DiskFiles(path)))
    try:
        if not is_archive(read_head(path, 512)):
            return Fetched(open_catalog(path))
        with open(path, "rb") as stream:
            return _from_archive(_metered(stream, os.path.getsize(path), progress), path)
    except OSError as error:
        raise CatalogError(path, cause_of(error)) from None


def _metered(stream: Readable, size: int | None, progress: Progress | None) -> Metered:
    return Metered(stream, (lambda done: progress(done, size)) if progress else None)


def _from_archive(stream: Readable, label: str) -> Fetched:
    files = MemoryFiles(label, unpack_tables(stream, label))
    return Fetched(catalog_in(files, label), _kernel_version(files))


def _one_file(label: str, name: str, data: bytes) -> Catalog:
    return LooseCatalog(label, Table(MemoryFiles(label, {name: data}), "", [name]))


def _download(url: str, progress: Progress | None) -> Fetched:
    label = without_credentials(url)
    try:
        request = urllib.request.Request(url, headers={"User-Agent": f"pmuscan/{__version__}"})
        with urllib.request.urlopen(request, timeout=_NETWORK_SECONDS) as response:
            length = response.headers.get("Content-Length", "")
            size = int(length) if length.isdecimal() else None
            metered = _metered(response, size, progress)
            stream = io.BufferedReader(metered, 1 << 16)
            if is_archive(stream.peek(512)):
                return _from_archive(stream, label)
            data = stream.read(limits.DOCUMENT_BYTES + 1)
    except urllib.error.HTTPError as error:
        raise CatalogError(label, f"the server answered {error.code} {error.reason}") from None
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = without_credentials(str(getattr(error, "reason", error)))
        raise CatalogError(label, f"cannot be downloaded: {cause}") from None
    if size is not None and len(data) < min(size, limits.DOCUMENT_BYTES):
        raise CatalogError(label, f"the download ended after {len(data)} of {size} bytes")
    if data.lstrip()[:1] == b"<":
        raise _WebPage(label, "is a web page, not an event table, a tar archive or a git repository")
    name = re.sub(r"[^\w.\-]", "_", urllib.parse.urlsplit(url).path.rpartition("/")[2]).lstrip(".")
    return Fetched(_one_file(label, name or "events.json", data))


@contextlib.contextmanager
def _clone(url: str, ref: str | None) -> Iterator[Fetched]:
    """Of a kernel, only pmu-events is downloaded, where the server can filter."""
    label = without_credentials(url)
    with tempfile.TemporaryDirectory(prefix="pmuscan-") as clone:

        def git(*args: str) -> str:
            return _run(["git", "-C", clone, *args], label, "install git, or add a tar archive of the source")

        git("init", "--quiet")
        address = os.path.abspath(url) if os.path.exists(url) else url.removeprefix("git+")
        git("remote", "add", "--", "origin", address)
        try:
            git("fetch", "--quiet", "--depth=1", "--filter=blob:none", "--", "origin", ref or "HEAD")
        except CatalogError as error:
            if "dumb" not in error.cause:  # a plain web server can only give everything
                raise
            git("fetch", "--quiet", "--", "origin", ref or "HEAD")
        commit = git("rev-parse", "FETCH_HEAD^{commit}").strip()
        if git("ls-tree", commit, _KERNEL_TABLES):
            git("sparse-checkout", "set", "--no-cone", f"/{_KERNEL_TABLES}/", "/Makefile")
        git("checkout", "--quiet", commit)
        _refuse_outward_links(clone, label)
        files = DiskFiles(clone)
        yield Fetched(catalog_in(files, label), f"{_kernel_version(files) or ref or ''} {commit[:12]}".strip())


def _refuse_outward_links(clone: str, label: str) -> None:
    top = os.path.realpath(clone)
    for folder, folders, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in (*folders, *names)):
            if os.path.islink(path) and not os.path.realpath(path).startswith(top + os.sep):
                raise CatalogError(label, f"the link {os.path.relpath(path, top)} leads out of the repository")


def _from_perf() -> Fetched:
    label, remedy = "perf list -j", "install perf, or use `pmuscan catalog fetch`"
    version = _run([PERF, "--version"], label, remedy).strip()
    try:
        listing = _run([PERF, "list", "-j", "--deprecated"], label, remedy)
    except CatalogError as error:
        cause = f"{version} failed ({error.cause}); JSON output needs a perf newer than 6.1"
        raise CatalogError(label, cause) from None
    return Fetched(_one_file(label, "perf-list.json", listing.encode()), version.replace(" version", ""))


def _run(command: list[str], label: str, remedy: str) -> str:
    # Inside a git hook, these would point git at the user's own repository.
    inherited = {
        key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    environment = inherited | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
        )
    except OSError as error:
        raise CatalogError(label, f"{command[0]} cannot be run ({cause_of(error)}); {remedy}") from None
    if done.returncode:
        said = [line.strip() for line in done.stderr.splitlines() if line.strip() and not line.startswith("warning")]
        raise CatalogError(label, without_credentials(said[0]) if said else f"exit status {done.returncode}")
    return done.stdout


def _kernel_version(files: Files) -> str:
    try:
        head = (files.head("Makefile", 512) or b"").decode(errors="replace")
    except OSError:
        return ""
    found = re.search(r"^VERSION = (\d+)\s+PATCHLEVEL = (\d+)\s+SUBLEVEL = (\d+)\s+EXTRAVERSION = ?(\S*)", head, re.M)
    return f"Linux {found[1]}.{found[2]}.{found[3]}{found[4]}" if found else ""
