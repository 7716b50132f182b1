"""What no file of a machine tells: one row for each kernel driver, and one for each CPU model."""
