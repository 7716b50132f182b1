"""A machine's files, parsed into PMUs and CPU ids."""
