"""`vibe hook`. It starts for every tool call, so it imports only a little of the standard library, and `patterns`."""
