"""The results of an evaluation, for a terminal, a CI service and a browser."""
