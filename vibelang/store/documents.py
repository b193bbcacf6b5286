"""Versioned JSON documents in the private folder."""

import json
from typing import TypeVar

import msgspec

from vibelang.diagnostics import VibeError
from vibelang.model.base import to_json
from vibelang.repo.git import Repository
from vibelang.store.layout import private_path, read_private, write_file

FORMAT = 1
T = TypeVar("T")


def encode(value: object) -> bytes:
    return to_json({"format": FORMAT, "value": value}).encode()


def decode(data: bytes, model: type[T]) -> T:
    """Raises ValueError for a damaged document."""
    document = json.loads(data)
    if not isinstance(document, dict) or document.keys() != {"format", "value"}:
        raise ValueError("it is not a document of vibe's")
    if document["format"] != FORMAT:
        raise VibeError("a newer vibe has kept its records in this repository", "Upgrade vibe.")
    try:
        return msgspec.convert(document["value"], model)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None


def save_document(repo: Repository, kind: str, name: str, value: object) -> None:
    write_file(private_path(repo, kind, f"{name}.json"), encode(value))


def load_document(repo: Repository, kind: str, name: str, model: type[T]) -> T | None:
    data = read_private(repo, kind, f"{name}.json")
    try:
        return None if data is None else decode(data, model)
    except ValueError as error:
        path = private_path(repo, kind, f"{name}.json")
        raise VibeError(f"{path} is damaged: {error}", "Move it away, and try again.") from None
