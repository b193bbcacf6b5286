"""The values that flow between the stages: plan, configuration, change and verdict."""
