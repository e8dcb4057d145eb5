"""`fanout migrate`: Airflow DAG files to DolphinScheduler."""

import dataclasses
import functools
import importlib.util
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, get_args

from bridge.cli.output import Output, table
from bridge.errors import UsageError, missing_extra

try:
    from bridge.dolphin import files
    from bridge.dolphin.convert import State
    from bridge.dolphin.jobs import Layout, copy_files, find, plan_jobs
    from bridge.dolphin.plan import TaskState
    from bridge.dolphin.project import MAX_BYTES, ORIGINALS
    from bridge.dolphin.rules import Rules
except ModuleNotFoundError:
    raise missing_extra("fanout migrate", "dolphin") from None

_WORKERS_NEED = (
    "Airflow on the PATH: 2.11 for DAGs that ran on Airflow 2, and 3.3 for those of Airflow 3",
    "the providers, plugins, libraries, connections and variables that the DAGs use",
    "an Airflow database that no scheduler uses, after `airflow db migrate`; for XCom, one for all workers",
    f"the original DAG folder ({ORIGINALS}/NAME with --output or --inplace), at the path that it has "
    "when you submit, or named in BRIDGE_AIRFLOW_DAGS",
)


def migrate(
    output: Output,
    paths: list[str] | None = None,
    folder: str | None = None,
    inplace: bool = False,
    diff: bool = False,
    include: list[str] | None = None,
    exclude: list[str] | None = None,
    custom_rules: list[str] | None = None,
    custom_only: bool = False,
    multiprocess: int = 1,
    airflow_version: int | None = None,
    list_rules: bool = False,
    fallback: str | None = None,
    helpers: list[str] | None = None,
    check: bool = False,
) -> int:
    rules = Rules(custom_rules or (), custom_only=custom_only)
    if list_rules:
        return _list(output, rules)
    if multiprocess < 1:
        raise UsageError("--multiprocess must be at least 1")
    if not paths and sys.stdin.isatty():
        raise UsageError("name a file or a folder, or - for standard input")
    piped = not paths or "-" in paths
    if check and (piped or diff):
        raise UsageError("--check runs the files that are written, so it takes no --diff or standard input")
    if check and not importlib.util.find_spec("pydolphinscheduler"):
        raise UsageError("--check needs DolphinScheduler's SDK: pip install apache-dolphinscheduler==4.1.0")
    if paths and not piped:
        found = list(find(paths, include or ["*.py"], exclude or []))
        layout = Layout(folder, inplace, diff, bool(fallback), helpers or ())
        jobs = plan_jobs(found, layout, rules, airflow_version)
        if folder or (inplace and fallback):
            copy_files(jobs, paths, layout)
        results = _map(functools.partial(files.run, rules=rules, version=airflow_version), jobs, multiprocess)
        files.pass_on_imports(jobs, results)
        if check:
            results = _map(files.check, results, multiprocess)
    elif len(paths or ()) > 1 or folder or inplace or fallback or helpers:
        raise UsageError(
            "standard input goes to standard output, and takes no other path, "
            "--output, --inplace, --fallback or --helpers"
        )
    else:
        results = [files.convert_bytes("-", sys.stdin.buffer.read(MAX_BYTES + 1), rules, airflow_version)]
    _show(output, results, piped=piped, diff=diff)
    return int(any(result.state in ("partial", "error") for result in results))


def _map(work: Callable[[Any], files.Result], items: Sequence[Any], processes: int) -> list[files.Result]:
    if processes == 1 or len(items) < 2:
        return list(map(work, items))
    with ProcessPoolExecutor(min(processes, len(items))) as pool:
        return list(pool.map(work, items))


def _list(output: Output, rules: Rules) -> int:
    listed = [
        {"name": rule.name, "description": rule.description, "src": rule.sources, "dest": rule.dest}
        for rule in rules.all
    ]
    output.result(
        {"rules": listed}, table([[rule.name, " ".join(rule.description.split())] for rule in rules.all])
    )
    return 0


def _summary(results: list[files.Result]) -> dict[str, Any]:
    tasks = [task for result in results for task in result.tasks]
    by_file = Counter(one.state for one in results)
    by_task = Counter(one.state for one in tasks)
    # The same cause counts once for a task, however many places it has.
    causes = Counter(cause for task in tasks for cause in task.causes)
    imports = Counter(module for result in results for module in _imports(result))
    return {
        "files": {state: by_file[state] for state in get_args(State)},
        "tasks": {state: by_task[state] for state in get_args(TaskState)},
        "lower_bound": any(one.is_lower_bound or one.state == "error" for one in results),
        "imports": [{"module": module, "files": count} for module, count in imports.most_common()],
        "causes": [{"cause": cause, "tasks": count} for cause, count in causes.most_common(10)],
        "workers_need": list(_WORKERS_NEED) if by_task["fallback"] else [],
    }


def _imports(result: files.Result) -> list[str]:
    return sorted({one.module for one in result.requirements})


def _entry(result: files.Result, *, piped: bool, diff: bool) -> dict[str, Any]:
    entry = {
        "path": result.path,
        "state": result.state,
        "findings": [dataclasses.asdict(finding) for finding in result.findings],
        "output": result.output,
        "tasks": [dataclasses.asdict(task) for task in result.tasks],
        "lower_bound": result.is_lower_bound,
        "imports": _imports(result),
        "workflows": result.workflows,
    }
    if diff:
        entry["diff"] = result.diff
    if piped:
        entry["code"] = result.content.decode(errors="replace")
    return entry


def _file_lines(result: files.Result) -> list[str]:
    heading = f"{result.path}: {result.state}"
    if result.output:
        heading += f", written to {result.output}"
    lines = [heading]
    lines += [f"{result.path}:{finding.line}: {finding.message}" for finding in result.findings]
    if result.requirements:
        lines.append(f"{result.path}: imports {', '.join(_imports(result))}")
    if result.is_lower_bound:
        lines.append(f"{result.path}: may make more tasks than the {len(result.tasks)} counted")
    for name, count in (result.workflows or {}).items():
        noun = "task" if count == 1 else "tasks"
        lines.append(f"{result.path}: submits {name}, with {count} {noun}")
    return lines


def _summary_lines(results: list[files.Result], summary: dict[str, Any]) -> list[str]:
    lines = []
    handed = [
        f"  {result.path}:{task.line}: {task.name}: {task.causes[0]}"
        for result in results
        for task in result.tasks
        if task.state == "fallback"
    ]
    if handed:
        lines += ["", "On the fallback:", *handed, "", "Their workers need:"]
        lines += [f"  {need}" for need in _WORKERS_NEED]
    if summary["imports"]:
        lines += ["", "To install, or to copy with --helpers, by the files that import it:"]
        lines += [f"{one['files']:6}  {one['module']}" for one in summary["imports"]]
    if summary["causes"] and len(results) > 1:
        lines += ["", "What blocks the most tasks:"]
        lines += [f"{one['tasks']:6}  {one['cause']}" for one in summary["causes"]]
    tasks, counts = (
        ", ".join(f"{count} {state}" for state, count in summary[key].items() if count or state != "fallback")
        for key in ("tasks", "files")
    )
    heading = "Tasks:"
    if summary["lower_bound"] and any(one.workflows is not None for one in results):
        heading = "Tasks, at least (a lower bound, since some files do not submit):"
    elif summary["lower_bound"]:
        heading = "Tasks, at least (a lower bound, if every condition holds; --check counts by running):"
    return [*lines, "", heading, tasks, "Files:", counts]


def _show(output: Output, results: list[files.Result], *, piped: bool, diff: bool) -> None:
    entries = [_entry(result, piped=piped, diff=diff) for result in results]
    summary = _summary(results)
    lines = [line for result in results for line in _file_lines(result)] + _summary_lines(results, summary)
    if output.as_json or not (piped or diff):
        output.result({"files": entries, "summary": summary}, "\n".join(lines))
        return
    if diff:
        output.result(None, "\n".join(result.diff for result in results if result.diff))
    elif results[0].state != "error":
        sys.stdout.buffer.write(results[0].content)
        sys.stdout.flush()
    for line in lines:
        output.note(line)
