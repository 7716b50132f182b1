"""The `pmuscan` command: arguments in, text or JSON out. Each command module has configure() and run()."""
