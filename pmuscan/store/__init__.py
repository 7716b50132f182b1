"""The user's added catalogs. This is the only package that uses the network, and only to add one."""

import os


def store_folder() -> str:
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.join(home, "pmuscan", "catalogs")


def catalogs_from_environment() -> list[str]:
    return [path for path in os.environ.get("PMUSCAN_CATALOG", "").split(os.pathsep) if path]
