"""All that vibe keeps: saved states, the ledger, litter, the lock and logs."""
