"""Events and metrics by meaning."""
