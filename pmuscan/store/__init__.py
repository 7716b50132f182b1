"""The user's added catalogs. This is the only package that uses the network, and only to add one."""
