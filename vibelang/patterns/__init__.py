"""Patterns and the one scope decision. Only the standard library is used, so that a hook starts fast."""

from vibelang.patterns.glob import Glob, PatternError, parse_pattern
from vibelang.patterns.matching import PatternSet
from vibelang.patterns.scope import Refusal, Scope, refusal

__all__ = ["Glob", "PatternError", "PatternSet", "Refusal", "Scope", "parse_pattern", "refusal"]
