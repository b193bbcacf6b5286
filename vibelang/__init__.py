"""A contract for coding agents."""
