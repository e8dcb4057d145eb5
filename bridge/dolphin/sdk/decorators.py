"""Functions as groups and tasks."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from bridge.dolphin.sdk.graph import Group, link
from bridge.dolphin.sdk.operators import Python
from bridge.dolphin.sdk.state import as_dict
from bridge.dolphin.sdk.steps import Draft, results_in


@dataclass(frozen=True)
class _Decorated:
    function: Callable[..., Any]
    options: dict[str, Any]
    # The decorator or method that has no rule, if there is one.
    problem: str | None = None
    role: str = ""  # setup or teardown

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._make(kwargs, args)

    def _make(self, kwargs: Any, args: Any = (), map_index: int = -1, **options: Any) -> Any:
        named = as_dict(self.options.get("op_kwargs")) | kwargs
        options |= {"definition": self.function, "op_args": args, "op_kwargs": named}
        options = {"name": self.function.__name__} | self.options | options
        draft = Draft(options, renumber=True, map_index=map_index)
        if self.problem:
            made = draft.fail(self.problem)
        else:
            made = draft.finish(Python.build)
        made.is_setup, made.is_teardown = self.role == "setup", self.role == "teardown"
        return made

    def override(self, **options: Any) -> Self:
        return replace(self, options=self.options | options)

    def partial(self, **kwargs: Any) -> Self:
        return self.override(op_kwargs=kwargs)

    def expand(self, *args: Any, **kwargs: Any) -> Any:
        return replace(self, problem=self.problem or "mapping")(*args, **kwargs).expand()

    expand_kwargs = expand

    def for_each(self, rows: Any = (), /, **lists: Any) -> Any:
        draft = Draft({"name": self.function.__name__} | self.options, renumber=True)
        return draft.for_each(rows, lists, self._make)


@dataclass(frozen=True)
class _TaskDecorator:
    problem: str | None = None
    role: str = ""  # setup or teardown

    def __call__(self, function: Any = None, *_: Any, **options: Any) -> Any:
        if isinstance(function, _Decorated):
            problem = self.problem or function.problem
            return replace(function, problem=problem, role=self.role).override(**options)
        if function is None:
            return functools.partial(self, **options)
        if self.problem:
            options.pop("name", None)  # That of a pod, say. Its `task_id` was not renamed.
        return _Decorated(function, options, self.problem, self.role)

    def __getattr__(self, flavour: str) -> Any:
        if flavour.startswith("_"):
            raise AttributeError(flavour)
        failing = _TaskDecorator(f"@task.{flavour}")
        if flavour in ("run_if", "skip_if"):  # These take a condition first.
            return lambda *_, **__: failing
        if flavour == "python":
            return self
        return failing


task = _TaskDecorator()
setup, teardown = _TaskDecorator(role="setup"), _TaskDecorator(role="teardown")


class _GroupFunction(_Decorated):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with self._group() as group:
            result = self.function(*args, **as_dict(self.options.get("op_kwargs")) | kwargs)
        return group if result is None else result

    def _group(self) -> Group:
        options: dict[str, Any] = {"group_id": self.function.__name__, "add_suffix_on_collision": True}
        return Group(**options | self.options)

    def expand(self, *args: Any, **kwargs: Any) -> Any:
        """The function is called once, with each whole list in place of an item."""
        named = kwargs or dict.fromkeys(inspect.signature(self.function).parameters, args)
        with self._group() as group:
            group.is_mapped = True
            self.function(**named | as_dict(self.options.get("op_kwargs")))
        link(list(results_in([args, kwargs])), group)
        return group

    expand_kwargs = expand


def task_group(function: Any = None, **options: Any) -> Any:
    if callable(function):
        return _GroupFunction(function, options)
    if function:
        options["group_id"] = function
    return functools.partial(task_group, **options)
