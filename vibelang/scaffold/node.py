"""Recognising a Node project and its package manager."""

from vibelang.scaffold.findings import Folder, Project

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_CODE = ("src", "packages", "apps", "components", "pages", "__tests__", "spec")


def node(folder: Folder) -> Project | None:
    if not folder.has("package.json"):
        return None
    locks = folder.existing(*_LOCKS)
    declared = str(folder.json("package.json").get("packageManager")).partition("@")[0]
    manager = declared if declared in _LOCKS.values() else _LOCKS[locks[0]] if locks else "npm"
    allow = folder.trees(*_CODE)
    if not folder.trees("src", "lib", "app", "packages"):
        allow += ("*.{js,mjs,cjs,ts}",)
    return Project(("Node",), _test(folder, manager), _setup(folder, manager, locks), allow, locks)


def _test(folder: Folder, manager: str) -> str | None:
    script = folder.json("package.json", "scripts").get("test")
    if not isinstance(script, str) or not script.strip() or "no test specified" in script:
        return None
    command = "bun run test" if manager == "bun" else f"{manager} test"  # `bun test` is bun's own runner
    return f"CI=true {command}" if "react-scripts" in script else command  # which would watch for ever


def _setup(folder: Folder, manager: str, locks: tuple[str, ...]) -> str:
    is_locked = any(_LOCKS[name] == manager for name in locks)
    if manager == "npm":
        return "npm ci" if is_locked else "npm install --no-package-lock"
    if not is_locked:
        return f"{manager} install"
    is_modern_yarn = manager == "yarn" and "__metadata:" in folder.text("yarn.lock")
    return f"{manager} install {'--immutable' if is_modern_yarn else '--frozen-lockfile'}"
