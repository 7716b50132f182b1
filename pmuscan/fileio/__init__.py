"""Files in and out: the file source, atomic writes, and JSON and YAML that know their lines."""
