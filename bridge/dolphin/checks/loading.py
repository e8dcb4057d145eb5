"""What a file does while it loads. Airflow imports it before each task; its result runs once, as a script."""

import ast

from bridge.dolphin.checks.functions import Functions
from bridge.dolphin.reading.source import Function, Source
from bridge.dolphin.survey import Survey

_SETS_ENVIRONMENT = ("os.environ.update", "os.environ.setdefault", "os.putenv", "dotenv.load_dotenv")


def _main_name(node: ast.AST) -> ast.expr | None:
    """The `"__main__"` of an `if` that tests for it, unless its block only tries a DAG out."""
    if not isinstance(node, ast.If) or "__name__" not in ast.unparse(node.test):
        return None
    if not node.orelse and all(map(_tries_out, node.body)):
        return None
    constants = (one for one in ast.walk(node.test) if isinstance(one, ast.Constant))
    return next((one for one in constants if one.value == "__main__"), None)


def _tries_out(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(attr="test" | "cli"))):
            return True
    return False


def is_run_by_hand(source: Source, node: ast.AST) -> bool:
    for child in (node, *source.ancestors(node)):
        match source.parent.get(child):
            case ast.If(ast.Compare(ops=[ast.Eq()]), body) as block if child in body and _main_name(block):
                return True
    return False


def switch_off_main(survey: Survey) -> None:
    if survey.is_converted:
        return
    for node in survey.source.nodes:
        if name := _main_name(node):
            survey.plan.replacements[name] = '"__never__"'
            survey.plan.note(
                name, "Airflow never loaded this file as __main__, so submitting does not either"
            )


def check_environment(survey: Survey, functions: Functions) -> None:
    source = survey.source
    for node in source.nodes:
        match node:
            case ast.Subscript(target, ctx=ast.Store()) if source.qualified(target) == "os.environ":
                reaches_shell = True
            case ast.Call(target) if source.qualified(target).startswith((*_SETS_ENVIRONMENT, "sys.path.")):
                reaches_shell = source.qualified(target) in _SETS_ENVIRONMENT
            case _:
                continue
        around = set(source.ancestors(node))
        in_task = any(isinstance(one, Function) for one in around & functions.sent)
        if in_task or is_run_by_hand(source, node):
            continue
        commands = [use for use in survey.of("Shell") if "command" in use.args]
        if (reaches_shell and commands) or any(around.isdisjoint(cut.nodes) for cut in functions.cuts):
            survey.plan.warn(node, "this changes the process that submits, and does not reach every task")
