"""Judge each pair of consecutive releases: `python -m tests.bench.false_alarms FOLDER PART`.

It prints every finding, for somebody to read, and then the counts. tests/bench/corpus.py fills the folder.
"""

import sys
from collections import Counter
from itertools import pairwise

from tests.bench.corpus import judged, repositories, run
from vibelang.ecosystems import is_manifest, is_test_path

RULES = (
    *("no new dependencies", "no migrations", "no weakened tests", "no secrets", 'no added "TODO"', "max 30 files"),
    *("max 1000 lines", "max 1000 lines per file", "max 100 lines per function"),
)


def main(folder, part):
    counts = Counter()
    for language, repository, commits in repositories(folder, part):
        for old, new in pairwise(commits):
            run("git", "checkout", "-qf", new, cwd=repository)
            verdict = judged(repository, old, RULES)
            found = [(each.rule.text, each.message) for each in verdict.violations if each.reason == "constraint"]
            found += [(each.kind, each.message) for each in verdict.notices if each.kind != "new-contract"]
            release = run("git", "log", "-1", "--format=%s", cwd=repository).strip()
            for rule, message in found:
                print(f"{language}/{repository.name}\t{release}\t{old[:7]}..{new[:7]}\t{rule}\t{message}")
            counts["pairs", language] += 1
            counts["pairs that change a test", language] += any(map(is_test_path, verdict.changed_files))
            counts["pairs that change a manifest", language] += any(map(is_manifest, verdict.changed_files))
            counts.update((f"{rule}: findings", language) for rule, _ in found)
            counts.update({(f"{rule}: pairs", language) for rule, _ in found})
    languages = sorted({language for _, language in counts})
    print("", *languages, "all", sep=" | ", file=sys.stderr)
    for row in sorted({row for row, _ in counts}):
        figures = [counts[row, language] for language in languages]
        print(row, *figures, sum(figures), sep=" | ", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
