"""What the person who approves a Vibefile should know. Nothing here does IO."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from vibelang.compiler.vibefile import Vibefile, all_errors
from vibelang.diagnostics import Diagnostic
from vibelang.model.base import Model
from vibelang.model.plan import Contract
from vibelang.review.coverage import Coverage, coverage_of
from vibelang.review.file_index import FileIndex
from vibelang.review.shifts import Shift, shifts_between
from vibelang.review.warnings import warnings_for

Status = Literal["added", "edited", "removed"]


class ContractReview(Model, frozen=True):
    slug: str
    title: str
    goal: str
    status: Status
    shifts: tuple[Shift, ...]
    requirements: tuple[str, ...]
    checked: tuple[str, ...]
    """The constraints and acceptance items that a machine checks, as written."""
    manual: tuple[str, ...]
    coverage: Coverage | None
    """None for one that is removed."""


class FileReview(Struct, frozen=True):
    file: str
    status: Status
    contracts: tuple[ContractReview, ...] = ()
    """Without those of the file that mean what they did before."""
    diagnostics: tuple[Diagnostic, ...] = ()
    notes: tuple[str, ...] = ()


class Review(Struct, frozen=True):
    base: str
    base_reason: str
    files: tuple[FileReview, ...]
    code_files: int = 0
    """How many other files change."""

    @property
    def has_errors(self) -> bool:
        return any(found.severity == "error" for file in self.files for found in file.diagnostics)


def review_file(
    file: Vibefile, paths: Sequence[str], policy: Contract | None, before: Collection[Contract] = ()
) -> FileReview:
    """The file need not be on a branch or on disk. `before` are the earlier versions of its contracts.

    `paths` are the repository's files, best from `index_of`.
    """
    name = file.document.source.name
    status: Status = "edited" if before else "added"
    if errors := all_errors([file]):
        return FileReview(name, status, (), tuple(errors))
    files = FileIndex.of(paths)
    contracts = [declaration.contract for declaration in file.declarations]
    reviews = _reviews(contracts, list(before), files, None if file.policy else policy)
    return FileReview(name, status, tuple(reviews), tuple(warnings_for(file, files, policy)))


def removed(contract: Contract) -> ContractReview:
    return ContractReview(contract.slug, contract.plan.title, contract.plan.goal, "removed", (), (), (), (), None)


def _reviews(
    contracts: list[Contract], before: list[Contract], files: FileIndex, policy: Contract | None
) -> Iterator[ContractReview]:
    earlier = {contract.slug: contract for contract in before}
    gone = [contract for contract in before if all(contract.slug != each.slug for each in contracts)]
    fresh = [contract for contract in contracts if contract.slug not in earlier]
    if len(gone) == len(fresh) == 1:  # a new title must not hide what else changed
        earlier[fresh[0].slug] = gone.pop()
    for contract in contracts:
        old = earlier.get(contract.slug)
        shifts = shifts_between(old, contract, files) if old else []
        if shifts or not old:
            yield _described(contract, "edited" if old else "added", shifts, coverage_of(contract, files, policy))
    yield from map(removed, gone)


def _described(contract: Contract, status: Status, shifts: list[Shift], coverage: Coverage) -> ContractReview:
    plan, cited = contract.plan, contract.citations
    demands = [
        *(
            (rule.text if form else text, form is not None)
            for text, form, rule in zip(plan.constraints, contract.checked, cited.constraints, strict=True)
        ),
        *(
            (item.value if item.is_prose else rule.text, not item.is_prose and not item.needs_conversation)
            for item, rule in zip(plan.acceptance, cited.acceptance, strict=True)
        ),
    ]
    checked, manual = (tuple(text for text, is_checked in demands if is_checked is wanted) for wanted in (True, False))
    requirements = tuple(each.text if each.kind == "add" else f"{each.kind}: {each.text}" for each in plan.requirements)
    return ContractReview(
        contract.slug, plan.title, plan.goal, status, tuple(shifts), requirements, checked, manual, coverage
    )
