"""The attempt loop, undo and redo, and the order of several changes."""
