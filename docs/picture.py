"""`make picture`: draws docs/demo.svg from what the demo really prints on a terminal."""

import io
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

HERE = Path(__file__).parent


def demo_output() -> str:
    """Progress goes to standard error and leaves nothing on the screen, so it is left out."""
    ours, theirs = pty.openpty()
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "TERM": "xterm", "NO_COLOR": ""}
    printed = b""
    with subprocess.Popen(["sh", HERE.parent / "examples/demo.sh"], stdout=theirs, stderr=subprocess.DEVNULL, env=env):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 4096):
                printed += chunk
    return printed.decode().replace("\r\n", "\n").partition("\n$ git status")[0].rstrip()


console = Console(record=True, width=104, file=io.StringIO())
console.print(Text.from_ansi(demo_output()), no_wrap=True, overflow="ellipsis")
# Without the web font, which a page that shows the picture would not load anyway.
start, end = CONSOLE_SVG_FORMAT.index("@font-face"), CONSOLE_SVG_FORMAT.index(".{unique_id}-matrix")
template = CONSOLE_SVG_FORMAT[:start] + CONSOLE_SVG_FORMAT[end:]
console.save_svg(str(HERE / "demo.svg"), title="make demo", code_format=template, unique_id="demo")
