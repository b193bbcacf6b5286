"""The command line. A command parses flags, makes one call and shows the answer."""
