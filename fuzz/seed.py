#!/usr/bin/env python3
"""Fills fuzz/corpus/ from the project's fixtures, examples and manual."""

import hashlib
import json
import re
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
ROOT = FUZZ.parent


def save(target: str, text: str) -> None:
    path = FUZZ / "corpus" / target / hashlib.sha1(text.encode()).hexdigest()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def collect(value: object, key: str | None = None) -> None:
    if isinstance(value, dict):
        if "nodes" in value and "edges" in value and "id" in value:
            save("definition", json.dumps(value, separators=(",", ":")))
        for name, member in value.items():
            collect(member, name)
    elif isinstance(value, list):
        for item in value:
            collect(item, key)
    elif isinstance(value, str) and (key == "expression" or "context." in value):
        save("expression", value)


for fixture in [*ROOT.glob("conformance/**/*.json"), *ROOT.glob("examples/**/*.json")]:
    collect(json.loads(fixture.read_bytes()))
for snippet in re.findall(r"`([^`\n]+)`", (ROOT / "docs/expressions.md").read_text(encoding="utf-8")):
    save("expression", snippet)
