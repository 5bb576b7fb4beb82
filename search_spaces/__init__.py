"""The search spaces, as ConfigSpace files."""
