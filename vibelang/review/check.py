"""`vibe check`."""

import os
from collections.abc import Sequence

from vibelang.compiler.vibefile import all_errors, compile_bytes
from vibelang.diagnostics import Diagnostic
from vibelang.model.config import read_config
from vibelang.rules.files import read_rule, slugs_on_disk
from vibelang.store.layout import CONFIG, read_file


def check_files(paths: Sequence[str], root: str, *, with_config: bool = False) -> list[Diagnostic]:
    if with_config:
        read_config(read_file(os.path.join(root, CONFIG)), CONFIG)
    files = [compile_bytes(path, read_rule(path)) for path in paths]
    return all_errors(files, lambda: slugs_on_disk(root))
