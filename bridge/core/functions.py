"""Users' functions: named so that a worker can import them, found again, and called."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bridge.core import django_project
from bridge.core.errors import UsageError
from bridge.core.redact import describe

SCRIPT = "__main__"
_ARGUMENTS = {
    "handler": "(rows) or (rows, chunk)",
    "each_row function": "(row) or (row, chunk)",
    "callback": "(report) or (report, connection)",
    "transform": "(row)",
    "before_commit": "(report, connection, rows)",
}
DJANGO_ALIAS = "bridge_django_alias"  # the attribute that `atomic_handler` sets
_IGNORED_TASK_OPTIONS = {
    "autoretry_for": "retries",
    "max_retries": "retries",
    "default_retry_delay": None,
    "retry_backoff": None,
    "time_limit": "chunk_timeout",
    "soft_time_limit": "chunk_timeout",
    "rate_limit": "max_in_flight",
    "queue": "queue",
    "routing_key": "queue",
    "priority": None,
    "expires": None,
    "acks_late": None,
    "before_start": None,
    "on_success": None,
    "on_failure": None,
    "on_retry": None,
    "after_return": None,
}


def name_of(function: object, role: str = "handler") -> str:
    """`module:name`, or a `UsageError` if that would not lead a worker back to `function`."""
    if isinstance(function, str):
        name, function = function, load(function, role)
    else:
        body = _body(function)
        name = f"{getattr(body, '__module__', None)}:{getattr(body, '__qualname__', '<unnamed>')}"
        try:
            found = _body(load(name, role))
        except UsageError:
            found = None
        if found != body:
            shown = getattr(body, "__qualname__", f"a {type(function).__name__}")
            advice = "; pass values in `params`" * (role in ("handler", "callback"))
            raise UsageError(
                f"workers could not import the {role} ({shown}): it must be a function defined at the top "
                f"of a module, not a lambda, partial, method or nested function{advice}"
            )
    if role == "transform" and is_model(function):
        return name
    signature_of = _body(function)
    if inspect.isgeneratorfunction(signature_of) or inspect.isasyncgenfunction(signature_of):
        raise UsageError(f"the {role} {name} is a generator, so calling it would do nothing")
    if role in ("transform", "before_commit") and inspect.iscoroutinefunction(signature_of):
        raise UsageError(f"the {role} {name} is async; make it a plain function")
    count = {"transform": 1, "before_commit": 3}.get(role) or 1 + takes_second(function)
    try:
        _signature(function).bind(*[None] * count)
    except TypeError:
        raise UsageError(f"the {role} {name} must take {_ARGUMENTS[role]}") from None
    return name


def load(name: str, role: str = "handler") -> Callable[..., Any]:
    module, _, path = name.partition(":")
    if not module or not path:
        raise UsageError(f"name the {role} as MODULE:NAME, not {name!r}")
    django_project.set_up()
    try:
        found: Any = functools.reduce(getattr, path.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:  # importing runs the user's code
        cause = f"{type(error).__name__}: {describe(error)}"
        raise UsageError(f"cannot import the {role} {name} ({cause})") from error
    if not callable(found):
        raise UsageError(f"the {role} {name} is not a function")
    return found  # type: ignore[no-any-return]


def is_model(function: object) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and isinstance(function, type) and issubclass(function, pydantic.BaseModel)


def is_in_script(name: str | None) -> bool:
    return name is not None and name.startswith(f"{SCRIPT}:")


def lasting_name(name: str) -> str:
    """Every script is `__main__`, so its path tells one's functions from another's."""
    script = getattr(sys.modules[SCRIPT], "__file__", None)
    return name.replace(SCRIPT, str(Path(script).resolve()), 1) if script and is_in_script(name) else name


def django_alias(name: str) -> str | None:
    """The database of an `atomic_handler`."""
    alias: str | None = getattr(_body(load(name)), DJANGO_ALIAS, None)
    return alias


def ignored_options(name: str) -> list[str]:
    """A warning for each option of a Celery task that has no effect in our runner."""
    task: Any = load(name)
    if not _is_task(task):
        return []
    stock = sys.modules["celery"].Task
    warnings = []
    for option, instead in _IGNORED_TASK_OPTIONS.items():
        value, usual = getattr(task.__class__, option, None), getattr(stock, option, None)
        if value != usual and (value or usual):
            advice = f"; use `{instead}`" if instead else ""
            warnings.append(f"the option {option} of the Celery task {task.name} is ignored{advice}")
    return warnings


def is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(_body(function))


def call(function: Any, first: Any, second: Callable[[], Any], key: str, attempt: int) -> Any:
    """Call with one argument or two, as the function asks; the second is made only then."""
    arguments = (first, second()) if takes_second(function) else (first,)
    return call_with(function, arguments, key, attempt)


def call_with(function: Any, arguments: tuple[Any, ...], key: str, attempt: int) -> Any:
    result = begin_call(function, arguments, key, attempt)
    if inspect.iscoroutine(result):
        from bridge.core import event_loop

        return event_loop.run(result)
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise UsageError("the function returned a generator, so its work was not done")
    return result


def begin_call(function: Any, arguments: tuple[Any, ...], key: str, attempt: int) -> Any:
    """The same, but an async function's coroutine is returned as it is."""
    if _is_task(function):
        return _call_task(function, arguments, key, attempt)
    return function(*arguments)


def _call_task(task: Any, arguments: tuple[Any, ...], key: str, attempt: int) -> Any:
    if task.__class__.__call__ is not sys.modules["celery"].Task.__call__:
        return task(*arguments)  # a base class of the user's sets something up, such as an app context
    # The request counts as a direct call, so `self.retry()` raises and the ledger does the retrying.
    task.push_request(id=key, args=arguments, kwargs={}, retries=attempt - 1)
    try:
        return task.run(*arguments)
    finally:
        task.pop_request()


def _is_task(function: object) -> bool:
    return "celery" in sys.modules and isinstance(function, sys.modules["celery"].Task)


def _body(function: Any) -> Any:
    return function.run if _is_task(function) else function


def _signature(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(getattr(function, "_orig_run", None) or _body(function))
    except ValueError:  # some built-in functions have none
        return inspect.signature(lambda rows: None)


def takes_second(function: Any) -> bool:
    parameters = _signature(function).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return len(positional) > 1 and (
        positional[1].default is inspect.Parameter.empty or positional[1].name in ("chunk", "connection")
    )
