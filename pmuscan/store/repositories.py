"""The tables of a git repository. It uses only what git 2.25 has."""

import contextlib
import os
import re
import shlex
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

from pmuscan import limits
from pmuscan.catalog.archive import Progress
from pmuscan.catalog.locations import parse_address
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import cause_of

_KERNEL_TABLES = "tools/perf/pmu-events/arch"
# Version 2 lets a client ask for any commit. The others undo settings of the user's that would change the checkout.
_SETTINGS = ("protocol.version=2", "core.sparseCheckoutCone=false", "core.autocrlf=false", "core.hooksPath=/dev/null")
# Inside a git hook, these would point git at the user's own repository.
_OWN_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_PROGRESS = ("Cloning into", "warning", "Warning", "hint", "remote:", "Receiving", "Resolving", "Unpacking", "From ")
_WANTS_PASSWORD = "the server wants a password; give it in the URL, or set up a git credential helper"
_POLL_SECONDS = 0.25


class _Failed(CatalogError):
    """git ended by itself, with an error."""


class _Git:
    """Runs git in one clone, and ends it when it stalls, as no time limit of its own covers every protocol."""

    def __init__(self, url: str, scratch: Path, progress: Progress | None) -> None:
        self.label, _, self._password = parse_address(url)
        self.clone = scratch / "clone"
        self.clone.mkdir()
        self._scratch = scratch
        self._progress = progress
        self.env = {key: value for key, value in os.environ.items() if key not in _OWN_REPOSITORY}
        self.env |= {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}
        # After the user's own helpers, this one leaves a file for what git asks of it: `get`, and `store` on success.
        self._settings = (*_SETTINGS, f"credential.helper=!cd {shlex.quote(str(scratch))} && touch")

    def run(self, *args: str) -> str:
        command = ["git", *(word for setting in self._settings for word in ("-c", setting)), *args]
        out, err = self._scratch / "out", self._scratch / "err"
        with out.open("wb") as stdout, err.open("wb") as stderr:
            try:
                process = subprocess.Popen(
                    command, cwd=self.clone, env=self.env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
                )
            except OSError as error:
                cause = f"git cannot be run ({cause_of(error)}); install git, or add a tar archive of the source"
                raise CatalogError(self.label, cause) from None
        try:
            self._wait(process)
        finally:
            _end(process)
        if process.returncode and (self._scratch / "get").exists() and not (self._scratch / "store").exists():
            raise _Failed(self.label, _WANTS_PASSWORD)
        if process.returncode:
            complaint = self._complaint(err.read_text(errors="replace"))
            raise _Failed(self.label, complaint or f"git ended with status {process.returncode}")
        return out.read_text(errors="replace").strip()

    def _wait(self, process: subprocess.Popen[bytes]) -> None:
        """Both what arrives and git's progress messages land in the scratch folder, so its size shows life."""
        size, changed = -1, time.monotonic()
        while time.monotonic() - changed < limits.NETWORK_SECONDS:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return
            if (now := _size_of(self._scratch)) != size:
                size, changed = now, time.monotonic()
                if self._progress:
                    self._progress(_size_of(self.clone / ".git/objects"), None)
        raise CatalogError(self.label, f"the server sent nothing for {limits.NETWORK_SECONDS} s")

    def _complaint(self, stderr: str) -> str:
        """The line to quote to the user. Nothing is decided by it."""
        lines = [line.strip() for line in stderr.splitlines() if line.strip()]
        # What ssh says comes before git's own, vaguer line.
        line = next((line for line in lines if not line.startswith(_PROGRESS)), "").removeprefix("fatal: ")
        line = re.sub(r"(?<=://)\S*@", "", line)
        return line.replace(f":{self._password}@", "@") if self._password else line


def checkout(url: str, ref: str | None, scratch: str, progress: Progress | None) -> tuple[str, str]:
    """A folder inside `scratch`, and its commit. Of a kernel, only pmu-events is downloaded if possible."""
    git = _Git(url, Path(scratch), progress)
    depth = _clone(git, url)
    commit = _fetch(git, ref, depth) if ref else _head(git)
    if git.run("ls-tree", commit, _KERNEL_TABLES):
        git.run("config", "core.sparseCheckout", "true")
        (git.clone / ".git/info").mkdir(exist_ok=True)
        (git.clone / ".git/info/sparse-checkout").write_text(f"/{_KERNEL_TABLES}/\n/Makefile\n")
    git.run("checkout", "--quiet", "--force", commit)
    _refuse_outward_links(git.clone, git.label)
    return str(git.clone), commit


def _clone(git: _Git, url: str) -> list[str]:
    """Gives the options that keep a later fetch as shallow."""
    if os.path.exists(url):  # git ignores --depth for a folder that is given as a path
        address = Path(url).resolve().as_uri() if os.path.isdir(url) else os.path.abspath(url)
    else:
        address = url.removeprefix("git+")
        public, user, password = parse_address(address)
        if "://" in public and (user or password):  # escaped, so that git finds the same host in it as we do
            secret = f":{quote(password, safe='')}" if password else ""
            address = public.replace("://", f"://{quote(user, safe='')}{secret}@", 1)
    clone = ("clone", "--progress", "--no-checkout", "--origin=origin")
    try:
        git.run(*clone, "--depth=1", "--filter=blob:none", "--", address, ".")
    except _Failed as error:
        if not address.lower().startswith("http"):
            raise
        # A plain web server can only give everything. Asking as if of one keeps a git server from doing so.
        git.env["GIT_SMART_HTTP"] = "0"
        try:
            git.run(*clone, "--", address, ".")
        except _Failed:
            raise error from None
        return []
    return ["--depth=1"]


def _head(git: _Git) -> str:
    try:
        return git.run("rev-parse", "--verify", "HEAD^{commit}")
    except _Failed:
        raise CatalogError(git.label, "has no default branch; name a branch or tag with --ref") from None


def _fetch(git: _Git, ref: str, depth: list[str]) -> str:
    try:
        git.run("fetch", "--progress", "--no-tags", *depth, "--", "origin", ref)
    except _Failed:
        if not re.fullmatch(r"[0-9a-f]{7,39}", ref):
            raise
        # A server takes only whole commit ids, but it lists those of its branches and tags.
        whole = set(re.findall(rf"(?m)^({ref}[0-9a-f]+)\t", git.run("ls-remote", "origin")))
        if len(whole) != 1:
            cause = f"has no branch or tag {ref}; an older commit is fetched only by its whole id"
            raise CatalogError(git.label, cause) from None
        return _fetch(git, whole.pop(), depth)
    return git.run("rev-parse", "--verify", "FETCH_HEAD^{commit}")


def _refuse_outward_links(clone: Path, label: str) -> None:
    top = os.path.realpath(clone)
    for folder, folders, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in (*folders, *names)):
            if os.path.islink(path) and not os.path.realpath(path).startswith(top + os.sep):
                raise CatalogError(label, f"the link {os.path.relpath(path, top)} leads out of the repository")


def _size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # git renames its files as it goes
                size += os.lstat(os.path.join(parent, name)).st_size
    return size


def _end(process: subprocess.Popen[bytes]) -> None:
    """With the helpers that git started. They stay in our process group, so that ssh can ask for a passphrase."""
    if process.poll() is not None:
        return
    import psutil

    git = psutil.Process(process.pid)
    for member in (git, *git.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
