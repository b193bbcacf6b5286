"""Output that comes in pieces, as lines."""

from collections.abc import Callable


def by_line(take: Callable[[bytes], None], longest: int) -> Callable[[bytes], None]:
    """Of a line over `longest` bytes only the end is kept."""
    unfinished = bytearray()

    def feed(chunk: bytes) -> None:
        first, *others = chunk.split(b"\n")
        unfinished.extend(first)
        for line in others:
            take(bytes(unfinished))
            unfinished[:] = line
        del unfinished[:-longest]

    return feed
