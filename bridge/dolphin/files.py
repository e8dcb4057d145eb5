"""Converts and writes each file, and adds to its report what submitting it will meet."""

import difflib
import importlib.util
import io
import os
import shutil
import tokenize
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bridge.dolphin.convert import State, convert
from bridge.dolphin.dry_run import dry_run
from bridge.dolphin.jobs import Job
from bridge.dolphin.plan import Finding, Outcome
from bridge.dolphin.project import (
    MAX_BYTES,
    Project,
)
from bridge.dolphin.requirements import Requirement, find_requirements
from bridge.dolphin.rules import Rules


@dataclass
class Result:
    path: str
    state: State
    findings: list[Finding] = field(default_factory=list)
    output: str | None = None
    content: bytes = b""
    diff: str = ""
    tasks: list[Outcome] = field(default_factory=list)
    is_lower_bound: bool = False
    requirements: list[Requirement] = field(default_factory=list)
    # After a check: the number of tasks in each workflow that it submits.
    workflows: dict[str, int] | None = None

    def add_finding(self, line: int, message: str) -> None:
        self.findings = sorted({*self.findings, Finding(line, message)})
        self.state = "partial"


def convert_bytes(
    name: str,
    data: bytes,
    rules: Rules,
    version: int | None,
    folders: Sequence[Path] = (),
    project: Project | None = None,
) -> Result:
    """The result keeps the input's encoding and line ends."""
    if len(data) > MAX_BYTES:
        return _failed(name, f"the file is larger than {MAX_BYTES:,} bytes")
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeError):
        return _failed(name, "the file is not UTF-8, and names no other encoding that fits it")
    done = convert(text, rules, version, folders, project)
    newline = "\r\n" if b"\r\n" in data else "\n"
    if done.text == text:
        content = data
    else:
        content = done.text.replace("\n", newline).encode(encoding, "backslashreplace")
    diff = difflib.unified_diff(text.splitlines(), done.text.splitlines(), name, name, lineterm="")
    result = Result(
        name, done.state, done.findings, None, content, "\n".join(diff), done.tasks, done.is_lower_bound
    )
    if done.state != "error" and (done.state != "skipped" or (project and project.is_imported)):
        result.requirements = find_requirements(text, done.text, Path(name), folders)
    if done.state != "skipped":
        for one in result.requirements:
            if one.is_missing:
                result.add_finding(one.line, _missing(one))
    return result


def _missing(requirement: Requirement) -> str:
    advice = "install it, or name its folder with --helpers"
    return f"{requirement.module} is neither installed here nor in the output, so submitting fails: {advice}"


def pass_on_imports(jobs: Sequence[Job], results: Sequence[Result]) -> None:
    """A file cannot be submitted without what its modules need."""
    own = {
        job.path: (result.state, [*result.requirements]) for job, result in zip(jobs, results, strict=True)
    }
    for job, result in zip(jobs, results, strict=True):
        if result.state in ("skipped", "error"):
            continue
        for module in job.imports:
            state, requirements = own.get(module, ("skipped", []))
            place = os.path.relpath(module, job.root)
            result.requirements += requirements
            if state == "error":
                result.add_finding(1, f"{place} has no result, so submitting fails")
            for one in (one for one in requirements if one.is_missing):
                result.add_finding(1, f"{place}:{one.line}: {_missing(one)}")


def check(result: Result) -> Result:
    """Runs the result, and counts the tasks that it submits in place of those that were read."""
    has_tasks = bool(result.tasks) or result.is_lower_bound
    if not result.output or result.state == "skipped" or not (has_tasks or b"submit(" in result.content):
        return result
    submitted = dry_run(result.output)
    result.workflows = {name: len(tasks) for name, tasks in submitted.workflows.items()}
    read = {task.name: task for task in result.tasks}
    result.tasks, result.is_lower_bound = [], bool(submitted.error)
    for task in (one for tasks in submitted.workflows.values() for one in tasks):
        same = read.get(task.name) or read.get(task.name.rpartition(".")[2])
        if same and same.state == task.state:
            task = replace(same, name=task.name)
        elif task.state == "left":
            result.add_finding(same.line if same else 1, f"{task.name} is left: {task.causes[0]}")
        result.tasks.append(task)
    if submitted.error:
        result.add_finding(1, f"submitting fails: {submitted.error}")
    elif has_tasks and not submitted.workflows:
        result.add_finding(1, "it submits no workflow")
    elif result.state == "converted" and any(one.state == "fallback" for one in result.tasks):
        result.state = "fallback"
    return result


def run(job: Job, rules: Rules, version: int | None) -> Result:
    name = str(job.path)
    try:
        with job.path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        result = convert_bytes(name, data, rules, version, job.folders, job.project)
        # A module that needs no change is copied, where the results lie apart from it.
        is_needed = (
            job.project and job.project.is_imported and job.target and job.target.name == job.path.name
        )
        if job.target and result.state != "error" and (result.state != "skipped" or is_needed):
            if job.rival:
                return _failed(name, f"{job.target} is taken by the result of {job.rival}")
            if result.content != data or job.target.resolve() != job.path.resolve():
                _write(job.target, result.content, like=job.path)
            result.output = str(job.target)
        return result
    except OSError as error:
        return _failed(name, f"{error.strerror}: {error.filename}")
    except Exception as error:  # A fault of ours in one file must not stop the rest.
        return _failed(name, f"unexpected {type(error).__name__}: {error}")


def _failed(name: str, message: str) -> Result:
    return Result(name, "error", [Finding(1, message)])


def _write(target: Path, content: bytes, like: Path) -> None:
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            shutil.copymode(like, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
