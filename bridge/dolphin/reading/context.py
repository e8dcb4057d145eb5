"""Which parts of Airflow's context a task's function reads."""

import ast
import re
from collections.abc import Collection

from bridge.dolphin.macros import DATE_TEXTS, MOMENTS
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.reading.source import Function, Source
from bridge.dolphin.reading.values import Values, defaults

PROVIDED = (*DATE_TEXTS, *MOMENTS, "params", "templates_dict")
_ONLY_IN_AIRFLOW = (
    "ti task_instance task dag dag_run run_id conf conn var macros test_mode task_instance_key_str inlets "
    "outlets inlet_events outlet_events triggering_asset_events triggering_dataset_events map_index_template "
    "next_execution_date prev_execution_date prev_execution_date_success prev_start_date_success try_number "
    "prev_end_date_success prev_data_interval_start_success prev_data_interval_end_success reason exception "
    "task_state_store asset_state_store expanded_ti_count task_reschedule_count partition_key partition_date"
)
# What a date from the context can do without pendulum.
_DATETIME = {"strftime", "isoformat", "date", "year", "month", "day", "hour", "minute", "second", "weekday"}
_PENDULUM = re.compile(
    r"\.(subtract|add\(\w+=|to_\w+_string|in_timezone|in_tz|start_of|end_of|format\('[^']*(YY|MM|DD))"
)


def context_keys(source: Source, function: Function, positional: int, named: Collection[str]) -> set[str]:
    """The keys to pass, beside `positional` arguments and the `named` ones."""
    args = function.args
    open_args = [
        arg for arg in [*args.posonlyargs, *args.args][positional:] + args.kwonlyargs if arg.arg not in named
    ]
    optional = {*defaults(function)} - {*PROVIDED, *_ONLY_IN_AIRFLOW.split()}
    wanted: list[tuple[str, ast.arg | ast.expr]] = [
        (arg.arg, arg) for arg in open_args if arg.arg not in optional
    ]
    if args.kwarg:
        for use in source.loads((function, args.kwarg.arg)):
            match source.parent[use], source.parent[source.parent[use]]:
                case ast.Subscript(slice=ast.Constant(str() as key)) as read, _:
                    wanted.append((key, read))
                case ast.Attribute(attr="get"), ast.Call(args=[ast.Constant(str() as key), *_]) as read:
                    if key in (*PROVIDED, *_ONLY_IN_AIRFLOW.split()):
                        wanted.append((key, read))
                case _:
                    raise Unconvertible(f"the function uses Airflow's whole context, as {use.id}", use.lineno)
    keys = set()
    for key, node in wanted:
        if key in named:
            continue
        if key not in PROVIDED:
            what = "Airflow's context"
            if key in ("ti", "task_instance"):
                what = "XCom or the task instance"
            raise Unconvertible(f"the function reads {key!r}: {what} is not converted", node.lineno)
        if key in MOMENTS:
            _check_moment(source, function, node)
        keys.add(key)
    return keys


def _check_moment(source: Source, function: Function, node: ast.arg | ast.expr) -> None:
    uses: list[ast.expr] = [*source.loads((function, node.arg))] if isinstance(node, ast.arg) else [node]
    match source.parent[node]:
        case ast.Assign([ast.Name() as name]):
            uses += source.loads(source.key(name))
    for use in uses:
        if isinstance(read := source.parent[use], ast.Attribute) and read.attr not in _DATETIME:
            raise Unconvertible(f"dates arrive as plain datetimes: .{read.attr} is not converted", use.lineno)
    # It may also travel: through arithmetic, or to another function.
    for call in source.nodes:
        if isinstance(call, ast.Call) and isinstance(read := call.func, ast.Attribute):
            given = ", ".join(map(ast.unparse, [*call.args, *call.keywords]))
            is_pendulum = _PENDULUM.match(f".{read.attr}({given}")
            if is_pendulum and node in Values(source).ingredients(read.value, lambda _: False):
                raise Unconvertible(
                    f"dates arrive as plain datetimes: .{read.attr} is not converted", call.lineno
                )
