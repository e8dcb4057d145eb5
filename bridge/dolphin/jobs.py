"""Finds the files to convert, and decides where their results and copies go."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bridge.dolphin.convert import read_schedules
from bridge.dolphin.plan import SUFFIX
from bridge.dolphin.project import ORIGINALS, Helpers, Project, Reader, files_in, is_hidden, is_result
from bridge.dolphin.rules import Rules
from bridge.errors import UsageError


@dataclass(frozen=True)
class Job:
    path: Path
    # The folder that was named, or else the file's own.
    root: Path
    target: Path | None
    # An earlier input with the same target.
    rival: Path | None = None
    project: Project | None = None
    # The DAG folder and the folders of helpers.
    roots: Sequence[Path] = ()
    # The modules that it imports, however indirectly.
    imports: Sequence[Path] = ()

    @property
    def folders(self) -> list[Path]:
        return [self.path.parent, *(self.roots or [self.root])]


@dataclass(frozen=True)
class Layout:
    """Where the results go."""

    output: str | None = None
    inplace: bool = False
    diff: bool = False
    fallback: bool = False
    helpers: Sequence[str] = ()

    def roots(self, root: Path) -> list[Path]:
        """The DAG folder, and the folders of helpers. One that lies inside it is spelled from it."""
        found = [root]
        for folder in (Path(one).resolve() for one in self.helpers):
            if not folder.is_dir():
                raise UsageError(f"--helpers takes a folder, and {folder} is none")
            is_inside = folder.is_relative_to(root.resolve())
            found.append(root / folder.relative_to(root.resolve()) if is_inside else folder)
        return list(dict.fromkeys(found))

    def results(self, root: Path, dag_root: Path) -> Path:
        """The folder for the results of `root`, which is `dag_root` or a folder of its helpers."""
        if not self.output:
            return root
        return Path(self.output, self._place(root, dag_root, ""))

    def originals(self, root: Path, dag_root: Path) -> Path:
        if not (self.output or self.inplace):
            return root
        return Path(self.output or dag_root, ORIGINALS, self._place(root, dag_root, dag_root.resolve().name))

    def _place(self, root: Path, dag_root: Path, dags: str) -> Path:
        """The DAG folder is called `dags`. A folder of helpers keeps its name, or its place in another."""
        home = next(one for one in self.roots(dag_root) if root.is_relative_to(one))
        return Path(dags if home == dag_root else home.name, root.relative_to(home))

    def target(self, path: Path, root: Path, dag_root: Path) -> Path | None:
        if self.diff:
            return None
        if self.output or self.inplace:
            return self.results(root, dag_root) / path.relative_to(root)
        return path.with_stem(path.stem.removesuffix(SUFFIX) + SUFFIX)

    def helpers_of(self, root: Path) -> list[Helpers]:
        def way(place: Callable[[Path, Path], Path], folder: Path) -> str:
            return Path(os.path.relpath(place(folder, root), place(root, root))).as_posix()

        return [
            Helpers(one, way(self.results, one), way(self.originals, one)) for one in self.roots(root)[1:]
        ]


def find(paths: Sequence[str], include: Sequence[str], exclude: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    """Each file, once, with its root."""
    seen = set()
    for path in map(Path, paths):
        if not path.exists():
            raise UsageError(f"{path} does not exist")
        root, files = path.parent, [path]
        if path.is_dir():
            root, files = path, sorted(_matching(path, include) - _matching(path, exclude))
        for file in files:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file, root


def _matching(folder: Path, patterns: Sequence[str]) -> set[Path]:
    try:
        found = [path for pattern in patterns for path in folder.rglob(pattern)]
    except (ValueError, NotImplementedError):
        raise UsageError(
            f"a pattern must be a relative glob, such as '*.py': {', '.join(patterns)}"
        ) from None
    files = {file for path in found for file in (path.rglob("*.py") if path.is_dir() else [path])}
    return {file for file in files if not is_hidden(file, folder)}


def plan_jobs(
    files: Sequence[tuple[Path, Path]], layout: Layout, rules: Rules, version: int | None
) -> list[Job]:
    reader = Reader(rules.has_custom)
    # Each file, with its own root and with those that it imports from.
    places = {path: (root, layout.roots(root)) for path, root in files}
    imports = {path: reader.modules(path, roots) for path, (_, roots) in places.items()}
    for path, (_, roots) in list(places.items()):
        for module, home in imports[path].items():
            # A module comes along, unless that would replace a file that was not named.
            is_named = any(map(module.is_relative_to, roots[1:]))
            if module not in places and (is_named or not layout.inplace):
                places[module], imports[module] = (home, roots), reader.modules(module, roots)
    imported = {module for modules in imports.values() for module in modules}

    def job_for(path: Path, root: Path, roots: list[Path]) -> Job:
        linked = [
            one for one in imports[path] if one in places and not is_result(one) and not is_result(path)
        ]
        modules = {one: reader.texts[one] for one in linked if one in reader.texts}
        kept = Path(os.path.relpath(layout.originals(root, roots[0]), layout.results(root, roots[0])))
        helpers = layout.helpers_of(root) if root == roots[0] else []
        project = Project(path, root, modules, path in imported, kept if layout.fallback else None, helpers)
        return Job(path, root, layout.target(path, root, roots[0]), None, project, roots, [*imports[path]])

    jobs = [job_for(path, *place) for path, place in places.items()]
    _share_schedules(jobs, reader.texts, rules, version)
    # The results of an earlier run are not inputs.
    results = {
        job.target.resolve() for job in jobs if job.target and job.target.resolve() != job.path.resolve()
    }
    jobs = [job for job in jobs if job.path.resolve() not in results or not is_result(job.path)]
    inputs = {job.path.resolve(): job for job in jobs}
    writers: dict[Path, Job] = {}
    for number, job in enumerate(jobs):
        if job.target and not layout.inplace:
            real = job.target.resolve()
            if real in inputs and not is_result(real):
                raise UsageError(
                    f"the result of {job.path} would replace the input {job.target}: see --inplace"
                )
            if (other := writers.setdefault(real, job)) is not job:
                jobs[number] = replace(job, rival=other.path)
    return jobs


def _share_schedules(jobs: Sequence[Job], texts: dict[Path, str], rules: Rules, version: int | None) -> None:
    """A sensor is judged by the schedule of the DAG that it waits for."""
    if not any("ExternalTaskSensor" in text for text in texts.values()):
        return
    projects = {job.path: (job.folders, job.project) for job in jobs if job.project and job.path in texts}
    schedules: dict[object, tuple[str | None, ...]] = {}
    for path, (folders, project) in projects.items():
        schedules |= read_schedules(texts[path], rules, version, folders, project)
    for _, project in projects.values():
        project.schedules.update(schedules)


def copy_files(jobs: Sequence[Job], paths: Sequence[str], layout: Layout) -> None:
    """What the results read, and the originals for the fallback. Call it before a result replaces one."""
    reader, copies, folder = Reader(), dict[Path, Path](), layout.output
    for root, dag_root in {(job.root, job.roots[0]) for job in jobs}:
        own = [job for job in jobs if job.root == root]
        code = {one for job in own for one in (job.path, *job.imports) if one.is_relative_to(root)}
        data = {one for path in code for one in reader.data(path, root)}
        if folder:
            results = layout.results(root, dag_root)
            copies |= {results / one.relative_to(root): one for one in data if one.suffix != ".py"}
        if layout.fallback:
            # A task may read any file of a DAG folder, but the folder of a lone DAG may hold anything.
            if root in map(Path, paths) or root != dag_root:
                whole = files_in(root, root)
            else:
                whole = code | data
            whole -= {one for one in whole if one.suffix == ".py" and is_result(one)}
            copies |= {layout.originals(root, dag_root) / one.relative_to(root): one for one in whole}
    for target, path in copies.items():
        if not (folder and path.resolve().is_relative_to(Path(folder).resolve())):
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)  # An earlier copy may be read-only.
                shutil.copy(path, target)
            except OSError as error:
                raise UsageError(f"{path} cannot be copied to {target}: {error.strerror or error}") from None
