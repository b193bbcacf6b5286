"""The one way to run a command: with a timeout, a bounded log, and nothing left running afterwards."""
