"""`vibe init`: the first files. Nothing is ever overwritten."""

import json
import os

from vibelang.store.layout import CHANGES, CONFIG, GITIGNORE, write_file

_CONFIG = {
    "$comment": "`executor` is your agent's command, such as: my-agent -p {prompt}. With null, you run it.",
    "executor": None,
    "maxAttempts": 2,
}
_EXAMPLE = """\
// One change: its goal, the files that it may touch, and how to tell that it is done.
// Edit this, then: vibe run .vibe/changes/example.vibe
change "example" {
  goal "Say in one sentence what the change is for"
  scope {
    allow "src/**"
    allow "tests/**"
    forbid ".github/**"
  }
  requirements {
    "Say what to add"
  }
  acceptance {
    run "make test"
  }
  rollback revert
}
"""


def initialise(root: str) -> dict[str, bool]:
    """For each file, whether it was written."""
    files = {
        CONFIG: json.dumps(_CONFIG, indent=2) + "\n",
        f"{CHANGES}/example.vibe": _EXAMPLE,
        GITIGNORE: "/build/\n/runs/\n",
    }
    return {name: create_file(os.path.join(root, name), text) for name, text in files.items()}


def create_file(path: str, text: str) -> bool:
    """False if something is there already."""
    if os.path.lexists(path):
        return False
    os.makedirs(os.path.dirname(path), exist_ok=True)
    write_file(path, text.encode())
    return True
