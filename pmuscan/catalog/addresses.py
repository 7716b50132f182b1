"""Where the command line still finds this function."""

from pmuscan.catalog.locations import without_credentials as without_credentials
