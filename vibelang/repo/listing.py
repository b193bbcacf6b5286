"""The names of a repository's files."""

from vibelang.repo.git import Repository, records


def list_files(repo: Repository, *, ignored: bool = False) -> list[str]:
    """Tracked and new files, sorted. With `ignored` those too, where an ignored folder is one name that ends in `/`."""
    names = records(repo.run("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate"))
    return sorted(names + list_ignored(repo) if ignored else names)


def list_ignored(repo: Repository) -> list[str]:
    return records(repo.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
