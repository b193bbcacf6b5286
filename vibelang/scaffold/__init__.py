"""Setting a repository up for vibe."""
