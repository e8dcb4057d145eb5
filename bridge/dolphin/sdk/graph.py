"""Edges between tasks, lists, groups and labels. DolphinScheduler has only those between tasks."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, Self

from pydolphinscheduler.core.task import Task
from pydolphinscheduler.core.workflow import Workflow

from bridge.dolphin.sdk.state import as_dict, current


class Linkable:
    def ends(self, *, last: bool) -> list[Any]:
        """The tasks that an edge leaves from, or arrives at."""
        return [self]

    def set_downstream(self, task_or_task_list: Any, edge_modifier: Any = None) -> None:
        link(self, task_or_task_list)

    def set_upstream(self, task_or_task_list: Any, edge_modifier: Any = None) -> None:
        link(task_or_task_list, self)

    def __rshift__(self, other: Any) -> Any:
        link(self, other)
        return other

    def __lshift__(self, other: Any) -> Any:
        link(other, self)
        return other

    def __rrshift__(self, other: Any) -> Self:
        link(other, self)
        return self

    def __rlshift__(self, other: Any) -> Self:
        link(self, other)
        return self


def _ends(item: Any, *, last: bool) -> list[Any]:
    if isinstance(item, Linkable):
        return item.ends(last=last)
    if isinstance(item, Task):
        return [item]
    if isinstance(item, Workflow):
        return []
    return [end for one in item for end in _ends(one, last=last)]


def link(upstream: Any, downstream: Any) -> None:
    befores, afters = _ends(upstream, last=True), _ends(downstream, last=False)
    for before in befores:
        for after in afters:
            if isinstance(after, Label):
                after.before.append(before)
                link(before, after.after)
            elif isinstance(before, Label):
                before.after.append(after)
                link(before.before, after)
            else:
                before._set_deps(after, upstream=False)


def chain(*items: Any) -> None:
    for before, after in pairwise(items):
        both_lists = all(isinstance(one, Sequence) and not isinstance(one, str) for one in (before, after))
        for pair in zip(before, after, strict=True) if both_lists else [(before, after)]:
            link(*pair)


def chain_linear(*items: Any) -> None:
    for before, after in pairwise(items):
        link(before, after)


def cross_downstream(from_tasks: Any, to_tasks: Any) -> None:
    link(from_tasks, to_tasks)


class Label(Linkable):
    """Passes edges through itself. Its text is not kept."""

    def __init__(self, label: str | None = None) -> None:
        self.before: list[Any] = []
        self.after: list[Any] = []


def numbered(name: str, prefix: str, taken: Collection[str]) -> str:
    """A second use of a decorated function is named `name__1`."""
    if prefix + name not in taken:
        return name
    stem = re.sub(r"__\d+$", "", name)
    found = (re.fullmatch(rf"{re.escape(prefix + stem)}__(\d+)", one) for one in taken)
    return f"{stem}__{max((int(one[1]) for one in found if one), default=0) + 1}"


def outer_tasks(tasks: Iterable[Any], *, last: bool) -> list[Any]:
    """Those of `tasks` with none of the others after them, or before them."""
    codes = {task.code for task in tasks}
    return [
        t for t in tasks if codes.isdisjoint(t._downstream_task_codes if last else t._upstream_task_codes)
    ]


class Group(Linkable):
    """Puts its name before the names of its tasks."""

    def __init__(
        self,
        group_id: str,
        prefix_group_id: bool = True,
        parent_group: "Group | None" = None,
        workflow: Workflow | None = None,
        default_args: Any = None,
        add_suffix_on_collision: bool = False,
        **_: Any,
    ) -> None:
        self.workflow: Workflow = parent_group.workflow if parent_group else current(workflow)
        self.parent: Group | None = parent_group or next(reversed(self.workflow.groups), None)
        outer = self.parent.prefix if self.parent else ""
        if add_suffix_on_collision:
            group_id = numbered(group_id, outer, self.workflow.group_ids)
        self.group_id = outer + group_id
        self.workflow.group_ids.add(self.group_id)
        self.prefix: str = f"{self.group_id}." if prefix_group_id else ""
        self.default_args: dict[str, Any] = (self.parent or self.workflow).default_args | as_dict(
            default_args
        )
        self.tasks: list[Any] = []
        self.is_mapped: bool = bool(self.parent and self.parent.is_mapped)
        # An empty group hands on the edges that reach it.
        self._through = Label()

    @property
    def roots(self) -> list[Any]:
        return outer_tasks(self.tasks, last=False)

    @property
    def leaves(self) -> list[Any]:
        return outer_tasks(self.tasks, last=True)

    def add(self, task: Any) -> None:
        self.tasks.append(task)
        if self.parent:
            self.parent.add(task)

    def ends(self, *, last: bool) -> list[Any]:
        tasks = [task for task in self.tasks if not (last and task.is_teardown)]
        return outer_tasks(tasks, last=last) or [self._through]

    def __enter__(self) -> Self:
        self.workflow.__enter__().groups.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.workflow.groups.pop()
        self.workflow.__exit__()
