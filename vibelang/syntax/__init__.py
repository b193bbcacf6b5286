"""Text to syntax tree. No Lark type leaves this package."""
