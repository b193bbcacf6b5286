"""The only code that reaches a model."""
