"""composer.json"""

import json

from vibelang.ecosystems.manifests import Dependency, Manifest, address, each, strings, table


def key(name: str) -> str:
    return name.lower()


def read(path: str, text: str) -> Manifest:
    document = table(json.loads(text))
    # A name without a vendor, such as `php` or `ext-json`, is a part of the platform.
    names = [name for section in ("require", "require-dev") for name in table(document, section) if "/" in name]
    manifest = Manifest([Dependency(name) for name in names], next(strings(document.get("name")), None))
    listed = document.get("repositories")
    for repository in listed.values() if isinstance(listed, dict) else each(listed):
        if isinstance(repository, dict) and repository.get("type") != "path":
            packages = each(repository.get("package"))
            places = [repository, *(table(package, kind) for package in packages for kind in ("dist", "source"))]
            manifest.registries += (address(place["url"]) for place in places if "url" in place)
    return manifest
