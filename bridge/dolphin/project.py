"""What a file needs of the folder that it lies in."""

import ast
import contextlib
import importlib.util
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bridge.dolphin.reading.modules import find_module, imported_names

MAX_BYTES = 1_000_000
# The folder of the output that keeps the files as they were, for the fallback.
ORIGINALS = "_airflow"


@dataclass(frozen=True)
class Helpers:
    """A further folder that DAGs import from."""

    folder: Path
    # Its results from those of the DAG folder, and its originals from that folder's.
    results: str
    originals: str


@dataclass(frozen=True)
class Project:
    path: Path = Path("-")
    root: Path = Path()
    # The text of each module that it imports, however indirectly, and that is converted with it.
    modules: dict[Path, str] = field(default_factory=dict)
    is_imported: bool = False
    # With the fallback: where the folder's originals are, from the root of the output.
    originals: Path | None = None
    helpers: Sequence[Helpers] = ()
    # Those of the other DAGs that are converted with it, by name, if a sensor needs them.
    schedules: dict[object, tuple[str | None, ...]] = field(default_factory=dict)

    @property
    def way_up(self) -> Path:
        return Path(os.path.relpath(self.root, self.path.parent))


def is_hidden(path: Path, root: Path) -> bool:
    parts = path.relative_to(root).parts
    return any(part.startswith(".") or part in (ORIGINALS, "__pycache__") for part in parts)


def files_in(place: Path, root: Path) -> set[Path]:
    """The file itself, or those under the folder."""
    return {one for one in (place, *place.rglob("*")) if one.is_file() and not is_hidden(one, root)}


def is_result(path: Path) -> bool:
    with contextlib.suppress(OSError):  # Converting or copying the file says what is wrong with it.
        code = path.read_bytes()
        return b"from bridge.dolphin." in code or b"from pydolphinscheduler" in code
    return False


class Reader:
    """Reads each file once, before any is replaced."""

    def __init__(self, has_rule: Callable[[str], bool] = lambda _: False) -> None:
        """A name that `has_rule` needs no module."""
        self._has_rule = has_rule
        self.texts: dict[Path, str] = {}
        self._trees: dict[Path, ast.Module] = {}

    def _tree(self, path: Path) -> ast.Module:
        if path not in self._trees:
            self._trees[path] = ast.Module([], [])
            # Converting the file says what is wrong with it.
            with (
                contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError),
                path.open("rb") as file,
            ):
                if len(data := file.read(MAX_BYTES + 1)) <= MAX_BYTES:
                    text = importlib.util.decode_source(data)
                    self._trees[path], self.texts[path] = ast.parse(text), text
        return self._trees[path]

    def modules(self, path: Path, roots: Sequence[Path]) -> dict[Path, Path]:
        """Those that importing the file runs, each with the first of the `roots` that holds it."""
        order, found = [path], {}
        for importer in order:
            for _, name in imported_names(self._tree(importer)):
                if self._has_rule(name):
                    module = None
                else:
                    module = find_module(name, importer, [path.parent, *roots])
                root = next((one for one in roots if module and module[0].is_relative_to(one)), None)
                if module and root:
                    above = module[0].relative_to(root).parents[:-1]
                    for file in (module[0], *(root / folder / "__init__.py" for folder in above)):
                        if file.is_file() and file not in order:
                            order.append(file)
                            found[file] = root
        return found

    def data(self, path: Path, root: Path) -> Iterator[Path]:
        """The files that a text in the file may name: by path, folder, pattern or ending."""
        texts = {one.value for one in ast.walk(self._tree(path)) if isinstance(one, ast.Constant)}
        # A way up says nothing, since each folder above the file is searched.
        names = {re.sub(r"^(\.{0,2}/)+", "", one).rstrip("/") for one in texts if isinstance(one, str)}
        for name in (one for one in names if re.fullmatch(r"[\w .*/-]*\w[\w .*/-]*", one) and len(one) < 200):
            if ".." in name:
                continue
            for folder in path.relative_to(root).parents:
                with contextlib.suppress(ValueError):  # It is no pattern.
                    for found in (root / folder).glob(f"*{name}" if name[0] == "." else name):
                        yield from files_in(found, root)
