"""Migration and schema files. Where a name is not proof enough, the content must show it too."""

import re

from vibelang.ecosystems import is_test_path

_SCRIPT = r"\.[cm]?[jt]s"
_BY_NAME = {
    "Rails": r"db/(?:\w*migrate/.*\.rb|(?:\w+_)?schema\.rb|(?:\w+_)?structure\.sql)",
    "Prisma": r"[^/]*\.prisma|migrations/[^/]+/migration\.sql|migration_lock\.toml",
    "Flyway": r"(?:[VUB]\d[\d._]*?|R)__[^/]+\.(?:sql|java|kt)",
    "Drizzle": r"drizzle/.*\.sql|meta/(?:_journal|\d+_snapshot)\.json",
    "Django": r"migrations/\d{4}_[^/]*\.py",
    "Alembic": r"(?:alembic|migrations)/versions/(?:.*/)?(?!__init__)[^/]+\.py",
    "Knex": rf"migrations/\d{{8,}}[_-][^/.]*{_SCRIPT}",
    "Liquibase": r"db/changelog/.*\.(?:xml|ya?ml|json|sql)",
    "SQL": r"(?:migrations?|migrate)/.*\.sql",
}
_BY_CONTENT = {
    "Django": (r"\.py$", "migrations.Migration", r"^class Migration\("),
    "Alembic": (r"\.py$", "down_revision", r"^down_revision\b[^=\n]*="),
    "Knex": (
        rf"migrations?/.*{_SCRIPT}$",
        "up",
        r"\bexports\.up\b|\bexport (?:async function|function|const) up\b|\bup\b[^\n(]{0,30}\(?knex\b",
    ),
    "Drizzle": (
        rf"{_SCRIPT}$",
        "drizzle-orm/",
        r"\b(?:pg|mysql|sqlite|singlestore)(?:Table|TableCreator|Enum|View|Schema)\(",
    ),
    "Liquibase": (
        r"\.(?:xml|ya?ml|json)$",
        "databaseChangeLog",
        r'<databaseChangeLog\b|^[ \t{]*"?databaseChangeLog"? ?:',
    ),
    "SQL": (r"\.sql$", "--", r"(?i)^-- ?liquibase formatted sql|--> statement-breakpoint"),
}
_NAMED = re.compile("(?:^|/)(?:" + "|".join(f"(?P<{tool}>{name})" for tool, name in _BY_NAME.items()) + ")$")
_SUFFIXES = re.compile(rf"(?:\.py|{_SCRIPT}|\.xml|\.ya?ml|\.json|\.sql)$")


def tool_by_name(path: str) -> str | None:
    found = _NAMED.search(path)
    return found.lastgroup if found else None


def may_be_migration(path: str) -> bool:
    """A test of migrations often holds one as a sample."""
    return bool(_SUFFIXES.search(path)) and not is_test_path(path)


def tool_by_content(path: str, text: str) -> str | None:
    for tool, (name, word, proof) in _BY_CONTENT.items():
        if word in text and re.search(name, path) and re.search(proof, text, re.MULTILINE):
            return tool
    return None
