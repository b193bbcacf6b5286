"""Syntax tree to plan and prompt. Deterministic, and without IO."""
