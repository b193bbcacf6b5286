"""Acceptance items. The module named after an item's kind has `check(item, context) -> Result`."""
