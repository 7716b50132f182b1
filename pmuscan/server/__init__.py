"""The commands' answers over HTTP, and a page to browse them. docs/service.md is the guide."""
