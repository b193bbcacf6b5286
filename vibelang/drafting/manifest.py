"""A `vibe.md`: Project Goal, Success Metrics, Guardrails and Current Phase."""

import re
from collections.abc import Iterator, Sequence

from vibelang.diagnostics import VibeError
from vibelang.drafting.metrics import acceptance_of
from vibelang.drafting.outline import Block, unmarked
from vibelang.drafting.tasks import Agenda, Task, details_of, has_boxes, open_items

GOAL, METRICS, GUARDRAILS, PHASE = "Project Goal", "Success Metrics", "Guardrails", "Current Phase"
_HEADINGS = {
    GOAL: r"project[ _-]?goals?",
    METRICS: r"success[ _-]?(?:metrics?|criteria)",
    GUARDRAILS: r"guard[ _-]?rails?",
    PHASE: r"current[ _-]?phase",
}
Sections = dict[str, list[Block]]
"""Each starts with its heading, whose text is what follows the section's name."""


def sections_of(blocks: Sequence[Block]) -> Sections:
    """A section ends at a heading that is as high as its own, or that starts another."""
    sections: Sections = {}
    current: list[Block] = []
    level = 0
    for block in blocks:
        if block.kind == "heading" and (known := _known(block.text)):
            name, rest = known
            current, level = sections.setdefault(name, []), block.level
            current.append(Block("heading", block.line, rest))
        elif block.kind == "heading" and block.level <= level:
            current, level = [], 0
        else:
            current.append(block)
    return sections


def read_manifest(sections: Sections, file: str) -> Agenda:
    for name in (GOAL, PHASE):
        if name not in sections:
            raise VibeError(f"{file} has no heading `{name}`", f"Add a section `## {name}`.")
    heading, *body = sections[GOAL]
    if not (goal := " ".join(_sentences(body)) or heading.text):
        raise VibeError(f"{file}:{heading.line}: `{GOAL}` is empty", "Say in a sentence what the work is for.")
    return Agenda(
        name=sections[PHASE][0].text,
        tasks=tuple(Task(item.text, details_of(item, file), goal) for item in _phase(sections[PHASE], file)),
        acceptance=tuple(acceptance_of(sections.get(METRICS, []), file)),
        guardrails=tuple(_sentences(sections.get(GUARDRAILS, []))),
    )


def _known(heading: str) -> tuple[str, str] | None:
    """Numbers and emoji may come before the name."""
    for name, spelling in _HEADINGS.items():
        if found := re.fullmatch(rf"(?i)[\W\d_]*{spelling}(?![a-z])[\s:(_–—-]*(.*?)\)?", unmarked(heading)):
            return name, found[1]
    return None


def _phase(blocks: list[Block], file: str) -> list[Block]:
    """In a list with no boxes at all, every item is open."""
    if has_boxes(blocks):
        return list(open_items(blocks, file))
    if items := [block for block in blocks if block.kind == "item" and block.text]:
        return items
    raise VibeError(f"{file}:{blocks[0].line}: `{PHASE}` has no list", "Write each change as `- [ ] What to do`.")


def _sentences(blocks: Sequence[Block], opening: str = "") -> Iterator[str]:
    """What stands under `Never:` means the opposite without it, so each item gets its list's opening."""
    lead = ""
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        text = ": ".join(cell for _, cell in block.cells if cell) if block.kind == "row" else block.text
        opens_list = unmarked(text).endswith(":") and following is not None and following.kind == "item"
        if block.kind == "heading" or (block.kind == "text" and opens_list):
            is_verb = re.search(r"(?i)\b(?:not?|never|don.?ts?|avoid|forbidden|off.limits|ask)\b", text)
            lead = f"{unmarked(text).rstrip(':')}: " if is_verb else ""
        elif block.children and unmarked(text).endswith(":"):
            yield from _sentences(block.children, f"{opening}{lead}{unmarked(text)} ")
        else:
            yield from [opening + lead + text] if text else []
            yield from _sentences(block.children, opening + lead)
