"""pom.xml"""

import re
from xml.etree import ElementTree

from vibelang.ecosystems.manifests import Dependency, Manifest, address

_DECLARING = (
    *("{*}parent", ".//{*}dependencies/{*}dependency", ".//{*}plugins/{*}plugin", ".//{*}extensions/{*}extension"),
    ".//{*}annotationProcessorPaths/*",
)
_PLUGINS = "org.apache.maven.plugins"


def key(name: str) -> str:
    return name


def parse(text: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None


def read(path: str, text: str) -> Manifest:
    project = parse(text)
    group = project.findtext("{*}groupId") or project.findtext("{*}parent/{*}groupId") or ""
    values = {each.tag.rpartition("}")[2]: each.text or "" for each in project.iterfind("{*}properties/*")}
    values |= dict.fromkeys(("project.groupId", "project.parent.groupId", "pom.groupId"), group)

    def name_of(element: ElementTree.Element, default_group: str) -> str:
        written = f"{element.findtext('{*}groupId') or default_group}:{element.findtext('{*}artifactId', '')}"
        return "".join(re.sub(r"\$\{([^${}]*)\}", lambda use: values.get(use[1], use[0]), written).split())

    elements = [each for place in _DECLARING for each in project.iterfind(place) if each.findtext("{*}artifactId")]
    found = [Dependency(name_of(each, _PLUGINS), folder=each.findtext("{*}systemPath")) for each in elements]
    places = (".//{*}repositories/*/{*}url", ".//{*}pluginRepositories/*/{*}url")
    registries = [address(url.text) for place in places for url in project.iterfind(place)]
    return Manifest(found, name_of(project, group), registries)
