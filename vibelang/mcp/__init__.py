"""`vibe mcp`: the contract and the verdict, for an agent in a chat."""
