"""Gets a catalog from where the user says it is: a path, a URL, a git repository, or the installed perf."""

import base64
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

from pmuscan import limits
from pmuscan.catalog.archive import Metered, Stream, unpack_tables
from pmuscan.catalog.archive import Progress as Progress
from pmuscan.catalog.locations import catalog_in, open_catalog, parse_address, without_credentials
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import Catalog, LooseCatalog
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import DiskFiles, Files, MemoryFiles, blaming, cause_of, is_archive, read_head
from pmuscan.store.repositories import checkout
from pmuscan.version import __version__

PERF = "perf"
UPSTREAM = "https://github.com/torvalds/linux.git"
_PERF_LIST = "perf list -j"

Fetched = tuple[Catalog, str]  # with its version, where the source tells one


def is_git(source: str) -> bool:
    return source.rstrip("/").endswith(".git") or source.startswith(("git://", "git+", "ssh://", "git@", "file://"))


def fetch(source: str, ref: str | None, progress: Progress | None, cleanup: contextlib.ExitStack) -> Fetched:
    """The catalog can be read until `cleanup` closes."""
    label = without_credentials(source)
    is_folder = os.path.isdir(source) and not os.path.isfile(os.path.join(source, "HEAD"))
    if source == PERF:
        return _from_perf()
    if ref or (is_git(source) and not is_folder):
        return _clone(source, ref, progress, cleanup)
    if source.lower().startswith(("http://", "https://")):
        if fetched := _download(source, progress):
            return fetched
        with contextlib.suppress(CatalogError):  # a repository's front page has the address that git takes
            return _clone(source, None, progress, cleanup)
        raise CatalogError(label, "is a web page, not an event table, a tar archive or a git repository")
    if "://" in source:
        raise CatalogError(label, "only http, https and git URLs are understood")
    if not os.path.lexists(source):
        raise CatalogError(label, "no such file or directory")
    return _from_disk(source, progress)


def _from_disk(path: str, progress: Progress | None) -> Fetched:
    if os.path.isdir(path):
        return open_catalog(path), _kernel_version(DiskFiles(path))
    with blaming(path, CatalogError):
        if not is_archive(read_head(path, 512)):
            return open_catalog(path), ""
        with open(path, "rb") as stream:
            return _from_archive(Metered(stream, progress, os.path.getsize(path)), path)


def _from_archive(stream: Stream, label: str) -> Fetched:
    files = MemoryFiles(label, unpack_tables(stream, label))
    return catalog_in(files, label), _kernel_version(files)


def _one_file(label: str, name: str, data: bytes) -> Catalog:
    return LooseCatalog(label, Table(MemoryFiles(label, {name: data}), "", [name]))


def _download(url: str, progress: Progress | None) -> Fetched | None:
    """None for a web page."""
    label, user, _ = parse_address(url)
    opener = urllib.request.build_opener(_BasicAuth(url))
    try:
        request = urllib.request.Request(label, headers={"User-Agent": f"pmuscan/{__version__}"})
        with opener.open(request, timeout=limits.NETWORK_SECONDS) as response:
            length = response.headers.get("Content-Length", "")
            size = int(length) if length.isdecimal() else None
            stream = io.BufferedReader(Metered(response, progress, size), 1 << 16)
            if is_archive(stream.peek(512)):
                return _from_archive(stream, label)
            data = stream.read(limits.DOCUMENT_BYTES + 1)
    except urllib.error.HTTPError as error:
        remedy = "check the user and password" if user else "give the URL as https://USER:PASSWORD@HOST/PATH"
        hint = f"; {remedy}" if error.code == http.HTTPStatus.UNAUTHORIZED else ""
        raise CatalogError(label, f"the server answered {error.code} {error.reason}{hint}") from None
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = str(getattr(error, "reason", error))
        raise CatalogError(label, f"cannot be downloaded: {cause}") from None
    if size is not None and len(data) < min(size, limits.DOCUMENT_BYTES):
        raise CatalogError(label, f"the download ended after {len(data)} of {size} bytes")
    if data.lstrip()[:1] == b"<":
        return None
    name = re.sub(r"[^\w.\-]", "_", urllib.parse.urlsplit(label).path.rpartition("/")[2]).lstrip(".")
    return _one_file(label, name or "events.json", data), ""


class _BasicAuth(urllib.request.BaseHandler):
    """Sends a URL's credentials to its own server, also after a redirect there, and to no other."""

    def __init__(self, url: str) -> None:
        self._address = parse_address(url)

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        public, user, password = self._address
        if (user or password) and urllib.parse.urlsplit(request.full_url)[:2] == urllib.parse.urlsplit(public)[:2]:
            token = base64.b64encode(os.fsencode(f"{user}:{password}")).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        return request

    https_request = http_request


def _clone(url: str, ref: str | None, progress: Progress | None, cleanup: contextlib.ExitStack) -> Fetched:
    folder, commit = checkout(url, ref, cleanup.enter_context(tempfile.TemporaryDirectory(prefix="pmuscan-")), progress)
    files = DiskFiles(folder, label=without_credentials(url))
    return catalog_in(files, files.label), f"{_kernel_version(files) or ref or ''} {commit}".strip()


def _from_perf() -> Fetched:
    version = _perf("--version").stdout.strip()
    listing = _perf("list", "-j", "--deprecated")
    if listing.returncode:
        said = [*listing.stderr.strip().splitlines(), f"exit status {listing.returncode}"][0]
        raise CatalogError(_PERF_LIST, f"{version or PERF} failed ({said}); JSON output needs a perf newer than 6.1")
    return _one_file(_PERF_LIST, "perf-list.json", listing.stdout.encode()), version.replace(" version", "")


def _perf(*args: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [PERF, *args],
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        cause = f"perf cannot be run ({cause_of(error)}); install perf, or use `pmuscan catalog fetch`"
        raise CatalogError(_PERF_LIST, cause) from None


def _kernel_version(files: Files) -> str:
    try:
        head = (files.head("Makefile", 512) or b"").decode(errors="replace")
    except OSError:
        return ""
    found = re.search(r"^VERSION = (\d+)\s+PATCHLEVEL = (\d+)\s+SUBLEVEL = (\d+)\s+EXTRAVERSION = ?(\S*)", head, re.M)
    return f"Linux {found[1]}.{found[2]}.{found[3]}{found[4]}" if found else ""
