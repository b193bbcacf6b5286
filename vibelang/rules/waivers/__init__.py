"""Waivers that a CI service vouches for. None is ever read from a file or a commit of the change."""
