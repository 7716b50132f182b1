"""Every kind of machine (live, folder, snapshot, YAML, preset) as one file source that holds sys/ and proc/."""
