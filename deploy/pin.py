"""Rewrites constraints.txt with the installed version of everything that agentwatchd and its tests need."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
HEADER = "# The versions that the image and CI install. Upgrade in .venv, then run `make pins`.\n"


def installed_closure() -> dict[str, str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = list(map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]))
    versions, seen = {}, set()
    for requirement in wanted:
        name = canonicalize_name(requirement.name)
        if (key := (name, frozenset(requirement.extras))) in seen:
            continue
        seen.add(key)
        versions[name] = (package := distribution(name)).version
        for each in map(Requirement, package.requires or ()):
            extras = ("", *requirement.extras)
            if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in extras):
                wanted.append(each)
    return dict(sorted(versions.items()))


if __name__ == "__main__":
    pins = "".join(f"{name}=={version}\n" for name, version in installed_closure().items())
    (ROOT / "constraints.txt").write_text(HEADER + pins, encoding="utf-8")
