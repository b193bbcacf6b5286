"""A small invoice book."""
