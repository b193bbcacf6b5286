"""From failures that recur to lines for the policy. Only the wording of a hint may come from a model."""
