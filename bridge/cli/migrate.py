"""`fanout migrate`: Airflow DAG files to DolphinScheduler."""

import dataclasses
import functools
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from bridge.cli.output import Output, table
from bridge.errors import UsageError, missing_extra

try:
    from bridge.dolphin import files
    from bridge.dolphin.rules import Rules
except ModuleNotFoundError:
    raise missing_extra("fanout migrate", "dolphin") from None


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
) -> int:
    rules = Rules(custom_rules or (), custom_only=custom_only)
    if list_rules:
        return _list(output, rules)
    if multiprocess < 1:
        raise UsageError("--multiprocess must be at least 1")
    if not paths and sys.stdin.isatty():
        raise UsageError("name a file or a folder, or - for standard input")
    piped = not paths or "-" in paths
    if paths and not piped:
        found = list(files.find(paths, include or ["*.py"], exclude or []))
        jobs = files.plan_jobs(found, folder, inplace, diff)
        run = functools.partial(files.run, rules=rules, version=airflow_version)
        if multiprocess > 1 and len(jobs) > 1:
            with ProcessPoolExecutor(min(multiprocess, len(jobs))) as pool:
                results = list(pool.map(run, jobs))
        else:
            results = list(map(run, jobs))
    elif len(paths or ()) > 1 or folder or inplace:
        raise UsageError(
            "standard input goes to standard output, and takes no other path, --output or --inplace"
        )
    else:
        results = [
            files.convert_bytes("-", sys.stdin.buffer.read(files.MAX_BYTES + 1), rules, airflow_version)
        ]
    _show(output, results, piped=piped, diff=diff)
    return int(any(result.state in ("partial", "error") for result in results))


def _list(output: Output, rules: Rules) -> int:
    listed = [
        {"name": rule.name, "description": rule.description, "src": rule.sources, "dest": rule.dest}
        for rule in rules.all
    ]
    output.result(
        {"rules": listed}, table([[rule.name, " ".join(rule.description.split())] for rule in rules.all])
    )
    return 0


def _show(output: Output, results: list[files.Result], *, piped: bool, diff: bool) -> None:
    entries, lines = [], []
    for result in results:
        findings = [dataclasses.asdict(finding) for finding in result.findings]
        entry: dict[str, Any] = {"path": result.path, "state": result.state, "findings": findings}
        entry |= {"output": result.output} | ({"diff": result.diff} if diff else {})
        entries.append(entry | ({"code": result.content.decode(errors="replace")} if piped else {}))
        lines.append(
            f"{result.path}: {result.state}" + (f", written to {result.output}" if result.output else "")
        )
        lines += [f"{result.path}:{finding.line}: {finding.message}" for finding in result.findings]
    counts = Counter(result.state for result in results)
    lines.append(
        ", ".join(f"{counts[state]} {state}" for state in ("converted", "partial", "skipped", "error"))
    )
    if output.as_json or not (piped or diff):
        output.result({"files": entries}, "\n".join(lines))
        return
    if diff:
        output.result(None, "\n".join(result.diff for result in results if result.diff))
    elif results[0].state != "error":
        sys.stdout.buffer.write(results[0].content)
        sys.stdout.flush()
    for line in lines:
        output.note(line)
