"""`vibe fmt`, and the language server in a repository of 100,000 files."""

import subprocess
import time
from statistics import quantiles

from tests.lsp.editor import SNIPPETS, Editor
from tests.sandbox import VIBEFILE

KEYSTROKES = 300
PAUSE_SECONDS = 0.05
"""A fast typist's. The server's own threads then have work in hand when the next key comes."""
CONTRACT = """\
change "export invoices" {
  goal "Accountants can download a month's invoices as one file"
  scope {
    allow "app/**"
    allow "**/*.py" { add modify }
    forbid "app/p1/**"
    forbid "**/*.pem"
    %s
  }
  requirements {
    "A Download button on the invoice list"
    modify "The list keeps its filters in the URL"
  }
  constraints {
    no new dependencies
    no weakened tests
    max 300 lines
  }
  acceptance {
    run "make build" { name "build" }
    run "pytest -q" { needs "build" timeout 90s }
  }
}
"""


def measure(bench):
    box = bench.small("fmt")
    messy = f"git checkout -q {VIBEFILE}"
    bench.report("vibe fmt, one file", bench.time([bench.vibe, "fmt", VIBEFILE], box, before=messy), 12)

    large = bench.large
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([bench.vibe, "lsp"], cwd=large.root, env=large.env, **pipes) as server:
        editor = Editor(large, SNIPPETS, process=server)
        first = seconds(editor.hover, (CONTRACT % "").replace("app/**", "app/|**"))
        bench.report("editor: from opening to the first count, 100,000 files", first, G=bench.G(large))
        taken = {name: [] for name in ("errors", "keyword completion", "path completion", "hover")}
        for number in range(KEYSTROKES):
            # Each pattern is new, so its warnings and its count are worked out while the next requests come.
            taken["errors"].append(seconds(editor.write, CONTRACT % f'allow "app/p3/m150/|*{number}*"'))
            taken["path completion"].append(seconds(editor.request, "completion"))
            taken["keyword completion"].append(seconds(editor.request, "completion", position=at(19, 4)))
            taken["hover"].append(seconds(editor.request, "hover", position=at(3 + number % 4, 13)))
            time.sleep(PAUSE_SECONDS)
        assert editor.quit() == ""
    for name, times in taken.items():
        bench.report(f"editor: {name}, 100,000 files, 95th percentile", quantiles(times, n=20)[-1], 2)


def at(line, character):
    return {"line": line, "character": character}


def seconds(action, *arguments, **options):
    began = time.perf_counter()
    answer = action(*arguments, **options)
    assert answer is not None
    return time.perf_counter() - began
