"""Before 3.11.5, as in Debian 12, Python does not step back after a failed turn of `(?:...)*+`.

An atomic group does step back, so every repeated group that is possessive must be one: `(?>...)*+`.
"""

import ast
import re
from pathlib import Path

import bridge

TOKENS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?>|\(|\)[*+?]\+|\)", re.DOTALL)


def has_plain_possessive_group(pattern):
    opened = []
    for token in TOKENS.findall(re.sub(r"%\(\w\)b", "x", pattern)):
        if token.startswith("("):
            opened.append(token)
        elif token.startswith(")") and opened and opened.pop() == "(" and token != ")":
            return True
    return False


def test_such_a_group_is_recognised():
    patterns = r"(?:(?!ab).)*+", r"(?>(?!ab).)*+", r"(?>a(?:b|[)]))++", r"(?>a(?:\)b)*+)"
    assert list(map(has_plain_possessive_group, patterns)) == [True, False, False, True]


def test_the_source_has_none():
    found = []
    for path in Path(bridge.__file__).parent.rglob("*.py"):
        if not re.search(r"\)[*+?]\+", code := path.read_text()):
            continue
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
                text = node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value
                if has_plain_possessive_group(text):
                    found.append(f"{path.name}:{node.lineno}")
    assert found == []
