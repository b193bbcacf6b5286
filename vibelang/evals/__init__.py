"""Trials of agents on the project's own contracts, their figures, and what can be learnt from failures."""
