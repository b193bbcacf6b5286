"""What a CI job says that its change is meant for."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from vibelang.diagnostics import VibeError
from vibelang.model.base import parse_json
from vibelang.repo.git import Repository
from vibelang.store.layout import read_file


class CiTarget(NamedTuple):
    """The tip of a branch, or a commit. With neither, nothing comes before the change."""

    reason: str
    branch: str | None = None
    commit: str | None = None


def ci_target(repo: Repository, env: Mapping[str, str] = os.environ) -> CiTarget | None:
    """A repository outside the job's workspace, such as one that a test made, is none of the job's business."""
    if env.get("GITHUB_ACTIONS") == "true" and _lies_in(repo, env.get("GITHUB_WORKSPACE")):
        return _github(env)
    if env.get("GITLAB_CI") == "true" and _lies_in(repo, env.get("CI_PROJECT_DIR")):
        return _gitlab(env)
    return None


def _lies_in(repo: Repository, workspace: str | None) -> bool:
    return bool(workspace) and f"{repo.root}/".startswith(os.path.realpath(workspace or "").rstrip("/") + "/")


def _github(env: Mapping[str, str]) -> CiTarget | None:
    name, path = env.get("GITHUB_EVENT_NAME", ""), env.get("GITHUB_EVENT_PATH", "")
    event = parse_json(read_file(path) or b"{}", path)

    def value(*keys: str) -> str:
        found: Any = event
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        if not isinstance(found, str) or not found:
            raise VibeError(f"the {name} event has no `{'.'.join(keys)}`", "Name the target with `--base REF`.")
        return found

    if name.startswith("pull_request"):
        return CiTarget("the pull request's base", env.get("GITHUB_BASE_REF") or value("pull_request", "base", "ref"))
    if name == "merge_group":
        return CiTarget("the merge queue's base", commit=value("merge_group", "base_sha"))
    if name == "push":
        default = value("repository", "default_branch")
        return _push(default, value("ref") == f"refs/heads/{default}", value("before"))
    return None


def _gitlab(env: Mapping[str, str]) -> CiTarget | None:
    if branch := env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
        return CiTarget("the merge request's target", branch)
    if not (default := env.get("CI_DEFAULT_BRANCH")):
        return None
    on_default = env.get("CI_PIPELINE_SOURCE") == "push" and env.get("CI_COMMIT_BRANCH") == default
    return _push(default, on_default, env.get("CI_COMMIT_BEFORE_SHA", ""))


def _push(default: str, on_default: bool, before: str) -> CiTarget:
    if not on_default:
        return CiTarget("the default branch", default)
    return CiTarget("the commit before the push", commit=before if before.strip("0") else None)
