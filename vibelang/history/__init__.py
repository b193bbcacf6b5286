"""The history of intent: which changes landed, and which one is behind a line. All of it comes from git."""
