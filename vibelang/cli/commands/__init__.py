"""One module for each command, loaded when it is used. Its `command` returns the exit status."""
