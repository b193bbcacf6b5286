"""The verdict: does this change honour its contract? No model is ever called from here."""
