"""Edits that the start or one attempt held, and a later attempt took back. They may have been the user's own."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from vibelang.model.change import Entry
from vibelang.model.verdict import Notice
from vibelang.repo.compare import paired_trios
from vibelang.repo.git import Repository
from vibelang.repo.objects import read_objects
from vibelang.store.litter import Litter
from vibelang.store.snapshot import Snapshot


def taken_back(
    repo: Repository, start: Snapshot, attempts: Sequence[Snapshot], litter: Litter, *, rolled_back: bool
) -> list[Notice]:
    """After a rollback the start's own edits are back, but for those to ignored files that nothing watches."""
    last = attempts[-1]
    notices = [] if rolled_back else [*_of_the_user(repo, start, last, litter), *_of_git(start, last)]
    notices += _of_ignored_files(start, last, rolled_back)
    named = {notice.file for notice in notices}
    if len(attempts) > 1:
        final = paired_trios(repo, start.state, last.state)
        for number, earlier in reversed(list(enumerate(attempts[:-1], 1))):
            for path, (then, held) in paired_trios(repo, start.state, earlier.state).items():
                now = final[path][1].work if path in final else then.work
                is_undone = now != held.work != then.work and now in (then.work, then.head)
                if is_undone and held.work and path not in named and not litter.holds(path, held.work):
                    named.add(path)
                    notices.append(_notice(f"an edit to {path} from attempt {number} was taken back", earlier, path))
    return notices


def _of_the_user(repo: Repository, start: Snapshot, last: Snapshot, litter: Litter) -> Iterator[Notice]:
    if not start.state.paths:
        return
    for path, (then, now) in paired_trios(repo, start.state, last.state).items():
        if then.work not in (then.head, now.work) and not litter.holds(path, then.work):
            if _is_gone(repo, then.head, then.work, now.work):
                yield _notice(f"your uncommitted edit to {path} was taken back, or written over", start, path)
        elif then.index and then.index.is_blob and then.index not in (then.head, then.work, *now):
            command = f"git update-index --add --cacheinfo {shlex.quote(','.join((*then.index, path)))}"
            yield Notice("taken-back", path, f"the version of {path} that you had staged is gone", command=command)


def _is_gone(repo: Repository, committed: Entry | None, edited: Entry | None, now: Entry | None) -> bool:
    """Whether a line that the edit added is missing now. An agent that only adds to the user's edit takes nothing."""
    if now == committed or not (edited and edited.is_blob and now and now.is_blob):
        return True
    names = [entry.oid if entry and entry.is_blob else repo.empty_tree for entry in (committed, edited, now)]
    before, theirs, after = (Counter((content or b"").splitlines()) for content in read_objects(repo, names))
    added, removed = theirs - before, before - theirs
    if not added:
        return all(after[line] > theirs[line] for line in removed) and bool(removed)
    return any(after[line] < theirs[line] for line in added if line.strip())


def _of_ignored_files(start: Snapshot, last: Snapshot, rolled_back: bool) -> Iterator[Notice]:
    for path, copy in start.files.items():
        now = last.files.get(path)
        if path in start.state.paths or path in last.state.paths or path in last.not_copied:
            continue
        is_back = rolled_back and (now is None or path in start.watched)
        if (now is None or now.content != copy.content) and not is_back:
            yield _notice(f"the ignored file {path} was {'changed' if now else 'removed'}", start, path)


def _of_git(start: Snapshot, last: Snapshot) -> Iterator[Notice]:
    for entry in start.stash:
        if entry not in last.stash:
            command = f"git stash store -m {shlex.quote(entry.message)} {entry.commit}"
            yield Notice("taken-back", None, f"the stash entry `{entry.message}` is gone", command=command)
    for ref, commit in start.branches.items():
        if ref not in last.branches:
            name = ref.removeprefix("refs/heads/")
            command = f"git branch {shlex.quote(name)} {commit}"
            yield Notice("taken-back", None, f"the branch {name} is gone", command=command)


def _notice(message: str, holder: Snapshot, path: str) -> Notice:
    command = f"vibe restore {holder.id} {'-- ' * path.startswith('-')}{shlex.quote(path)}"
    return Notice("taken-back", path, message, command=command)
