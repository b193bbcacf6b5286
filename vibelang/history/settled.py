"""A contract that has landed is history, and nobody should be asked to mend it."""

from collections.abc import Sequence

from vibelang.diagnostics import Diagnostic
from vibelang.history.log import landed_by_file
from vibelang.repo.git import Repository
from vibelang.repo.refs import head_commit
from vibelang.repo.remote import shallow_boundary
from vibelang.rules.files import declared_slugs


def without_settled(repo: Repository, found: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Without the warnings of files whose changes have all landed. A shallow clone is not deepened for that."""
    landed = {} if shallow_boundary(repo) else landed_by_file(repo, head_commit(repo))
    settled = {
        source
        for source in {each.source for each in found}
        if landed and (slugs := landed.get(repo.relative(source.name)))
        if slugs.issuperset(declared_slugs(source.text.encode()))
    }
    return [each for each in found if each.severity == "error" or each.source not in settled]
