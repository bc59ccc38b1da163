"""The settings that the binary has. It ignores any other variable, so a misspelt one would go unnoticed."""

import functools
import re
from collections.abc import Iterable

from support import casework, run


@functools.cache
def known(service: str) -> frozenset[str]:
    return frozenset(re.findall(r"\[env:\s+(CASEWORK_\w+)", run(casework(), "serve", service, "--help", env={})))


def unknown(service: str, variables: Iterable[str]) -> set[str]:
    return {name for name in variables if name.startswith("CASEWORK_")} - known(service)
