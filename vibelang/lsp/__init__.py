"""The language server. It holds no rule of the language: it asks `syntax`, `compiler` and `review`."""
