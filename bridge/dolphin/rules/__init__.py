"""Rule files, which say what an imported name and its arguments become. The format is air2phin's."""

import ast
import json
import keyword
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from bridge.errors import UsageError

BUILT_IN = Path(__file__).parent


@dataclass
class Rule:
    name: str
    description: str
    path: Path
    examples: dict[str, Any]
    sources: list[str] = field(default_factory=list)
    dest: str = ""
    add_imports: list[str] = field(default_factory=list)
    remove_imports: list[str] = field(default_factory=list)
    rename: dict[str, str] = field(default_factory=dict)
    add: dict[str, str] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)

    @property
    def is_custom(self) -> bool:
        return self.path.parent != BUILT_IN


class Rules:
    def __init__(self, custom: Sequence[str | Path] = (), *, custom_only: bool = False) -> None:
        if custom_only and not custom:
            raise UsageError("--custom-only needs --custom-rules")
        self.custom_only = custom_only
        by_name: dict[str, Rule] = {}
        paths = [Path(path) for path in custom]
        if not custom_only:
            paths.insert(0, BUILT_IN)
        for path in _files(paths):
            rule = _load(path)
            by_name.pop(rule.name, None)
            by_name[rule.name] = rule
        self.all = list(by_name.values())

    def find(self, name: str) -> Rule | None:
        """The last rule loaded for a full name."""
        matching = (
            rule for rule in reversed(self.all) if any(fnmatchcase(name, one) for one in rule.sources)
        )
        return next(matching, None)

    def has_custom(self, name: str) -> bool:
        rule = self.find(name)
        return bool(rule and rule.is_custom)


def _files(paths: Iterable[Path]) -> Iterable[Path]:
    for path in paths:
        if path.is_dir():
            found = sorted([*path.rglob("*.yaml"), *path.rglob("*.yml")])
        else:
            found = [path]
        if not found:
            raise UsageError(f"{path} holds no .yaml rule file")
        yield from found


def _load(path: Path) -> Rule:
    try:
        content = yaml.safe_load(path.read_bytes())
        migration = content["migration"]
        name = str(content.get("name") or path.stem)
        rule = Rule(name, content.get("description") or "", path, content.get("examples") or {})
        for action in migration["module"]:
            _read_module(rule, action)
        for action in migration.get("parameter") or ():
            _read_parameter(rule, action)
        if not rule.dest:
            raise ValueError("migration.module has no replace")
        return rule
    except OSError as error:
        reason = str(error.strerror)
    except KeyError as error:
        reason = f"the key {error} is missing"
    except (TypeError, AttributeError):
        reason = "it is not laid out as a rule, with migration.module"
    except (yaml.YAMLError, ValueError, SyntaxError) as error:
        reason = " ".join(str(error).split())
    raise UsageError(f"the rule file {path} cannot be used: {reason}")


def _read_module(rule: Rule, action: dict[str, Any]) -> None:
    match action["action"]:
        case "replace" if rule.dest:
            raise ValueError("migration.module has more than one replace")
        case "replace":
            rule.sources, rule.dest = _list(action["src"]), _full_name(action["dest"])
        case "add":
            rule.add_imports += map(_full_name, _list(action["module"]))
        case "remove":
            rule.remove_imports += _list(action["module"])
        case other:
            raise ValueError(f"the action {other!r} is none of replace, add and remove")


def _read_parameter(rule: Rule, action: dict[str, Any]) -> None:
    match action["action"]:
        case "replace":
            rule.rename[action["src"]] = _identifier(action["dest"])
        case "add":
            rule.add[_identifier(action["arg"])] = _code(
                action["default"]["type"], str(action["default"]["value"])
            )
        case "remove":
            rule.remove += _list(action["arg"] if "arg" in action else action["src"])
        case other:
            raise ValueError(f"the action {other!r} is none of replace, add and remove")


def _code(kind: str, value: str) -> str:
    if kind == "str":
        return json.dumps(value, ensure_ascii=False)
    if kind != "code":
        raise ValueError(f"default.type is {kind!r}, not str or code")
    ast.parse(value.strip(), "default.value", mode="eval")
    return value.strip()


def _list(value: str | list[str]) -> list[str]:
    if isinstance(value, str):
        return [value]
    return [one.strip() for one in value]


def _identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"{name!r} is not a Python name")
    return name


def _full_name(name: str) -> str:
    if "." not in name:
        raise ValueError(f"{name!r} needs its module before it")
    return ".".join(map(_identifier, name.split(".")))
