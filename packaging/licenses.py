"""Collects the licenses of the crates in the program, since a copy of the program must have them."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

from targets import ROOT, Target

FILE_PREFIXES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE")


def third_party_licenses(target: Target) -> bytes:
    """Each text once, under the names of the crates that have it."""
    command = ["cargo", "metadata", "--locked", "--format-version=1"]
    output = subprocess.check_output([*command, "--filter-platform", target.triple], cwd=ROOT)
    metadata = json.loads(output)
    dependencies = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    used = set()
    waiting = [metadata["resolve"]["root"]]
    while waiting:
        for dependency in dependencies[waiting.pop()]:
            # The other kinds are for tests and build scripts.
            is_linked = any(use["kind"] is None for use in dependency["dep_kinds"])
            if is_linked and dependency["pkg"] not in used:
                used.add(dependency["pkg"])
                waiting.append(dependency["pkg"])

    crates_by_text = defaultdict(list)
    for crate in metadata["packages"]:
        if crate["id"] in used:
            texts = license_texts(Path(crate["manifest_path"]).parent)
            for text in texts or ["These crates name their license, and come without its text."]:
                crates_by_text[text].append(
                    f"{crate['name']} {crate['version']}: {crate['license']}"
                )
    sections = [
        "\n".join(["=" * 80, *crates, "", text, ""]) for text, crates in crates_by_text.items()
    ]
    return "\n".join(sections).encode()


def license_texts(directory: Path) -> list[str]:
    files = [
        path
        for path in sorted(directory.iterdir())
        if path.name.upper().startswith(FILE_PREFIXES) and path.is_file()
    ]
    return [path.read_text(encoding="utf-8", errors="replace").strip() for path in files]
