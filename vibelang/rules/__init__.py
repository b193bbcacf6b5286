"""Which base a change is judged from, and which contracts, policy and configuration bind it."""
