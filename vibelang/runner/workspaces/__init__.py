"""`--worktree` and `--jobs`: each change works in a fresh workspace, in a process of its own."""
