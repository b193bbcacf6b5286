"""Reading contracts for a person: mistakes, weaknesses, and what got looser or tighter."""
