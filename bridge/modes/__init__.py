"""What an import does to its table. Each file here but `base.py` is a mode, and defines `MODE`."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridge.modes.base import Mode

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name != "base")


def named(name: str) -> "Mode":
    mode: Mode = importlib.import_module(f"{__name__}.{name}").MODE
    return mode


def every() -> "list[Mode]":
    return [named(name) for name in NAMES]
