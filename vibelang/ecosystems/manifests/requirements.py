"""Python's requirement strings, and pip's files of them."""

import re

from packaging.requirements import InvalidRequirement, Requirement

from vibelang.ecosystems.manifests import Dependency, Manifest, address

_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_REGISTRY_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
# Hatch and PDM have a word for the project's own folder.
_OWN_FOLDER = re.compile(r"\{root:uri\}|file:///\$\{PROJECT_ROOT\}")


def requirement(written: str) -> Dependency:
    written = _OWN_FOLDER.sub("file:.", re.split(r";\s", written)[0].strip().removeprefix("-e "))
    if not re.match(r"[./]|[\w+]+:|[\w.-]+/|\S+\.(?:whl|zip|tar\.gz)$", written) or re.match(r"[\w.-]+@", written):
        try:
            parsed = Requirement(written)
        except InvalidRequirement as error:
            reason = str(error).partition("\n")[0]
            raise ValueError(f"`{written.partition('//')[0][:80]}` is no requirement: {reason}") from None
        return located(parsed.name, parsed.url) if parsed.url else Dependency(parsed.name)
    egg = re.search(r"[#&]egg=([\w.-]+)", written)
    return located(egg[1] if egg else "", re.split(r"[\s;\[]", written)[0])


def located(name: str, place: str) -> Dependency:
    """pip takes a place without a name, which then stands for it."""
    if "://" in place and not place.startswith("file:"):
        return Dependency(name or address(place), address(place))
    folder = place.removeprefix("file:").removeprefix("//").partition("#")[0]
    return Dependency(name or folder, folder=folder)


def read_requirements(text: str) -> Manifest:
    manifest = Manifest()
    uncommented = re.sub(r"(?m)(?:^|[ \t])#.*", "", "\n".join(text.splitlines()))  # pip's idea of a line
    for line in filter(None, map(str.strip, uncommented.replace("\\\n", "").split("\n"))):
        option = _OPTION.fullmatch(line)
        if not option:
            manifest.dependencies.append(requirement(re.split(r"\s--\w", line)[0]))
        elif option[1] in ("-e", "--editable"):
            is_folder = re.fullmatch(r"[\w-]+", option[2])
            manifest.dependencies.append(located("", option[2]) if is_folder else requirement(option[2]))
        elif option[1] in _REGISTRY_OPTIONS or (option[1] in ("-r", "--requirement") and "://" in option[2]):
            manifest.registries.append(address(option[2]))
        elif option[1] in ("-r", "--requirement"):
            manifest.includes.append(option[2].strip("\"'"))
    return manifest
