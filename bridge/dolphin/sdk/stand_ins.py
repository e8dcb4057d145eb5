"""What stands in for a part of Airflow that has no counterpart, so that the rest of a file still runs."""

from collections.abc import Iterator
from typing import Any, Self

from bridge.dolphin import arguments
from bridge.dolphin.portable import Variable
from bridge.dolphin.problem import LOST_VALUE, NeedsScheduler
from bridge.dolphin.sdk.graph import Group, Linkable
from bridge.dolphin.sdk.steps import Draft


class Unconverted(Linkable, str):
    """Called with a `task_id`, or given an edge, it makes a task that fails.

    Anything else done to it gives a stand-in.
    It is text, so that `json.dumps`, `os.environ` and `join` take it.
    """

    _name: str
    _task: Any = None

    def __new__(cls, name: str) -> Self:
        made = super().__new__(cls, f"{LOST_VALUE}{name}>")
        made._name = name
        return made

    def __call__(self, *args: Any, **options: Any) -> Any:
        if "task_id" in options and not arguments.takes_id_only(self._name):
            return Draft(options).fail(self._name)
        if arguments.is_group(self._name, options):
            return self._subclass(_LibraryGroup)(*args, **options)
        if args and self._name.endswith((".XComArg", ".apply_defaults")):
            return args[0]
        return self._another()

    def __getattribute__(self, name: str) -> Any:
        is_ours = name.startswith("_") or hasattr(Linkable, name)
        if is_ours:
            return super().__getattribute__(name)
        return Unconverted(f"{self._name}.{name}")

    def _another(self, *_: Any) -> "Unconverted":
        return Unconverted(self._name)

    __getitem__ = __setitem__ = __enter__ = __or__ = __ror__ = __and__ = __rand__ = _another
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __mod__ = _another

    def __exit__(self, *_: object) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __index__(self) -> int:
        return 0

    def __contains__(self, _: object) -> bool:
        return False

    def __repr__(self) -> str:
        return str(self)

    def ends(self, *, last: bool) -> list[Any]:
        """It may have been any number of tasks, and those after it must not run without them."""
        if self._task is None:
            draft = Draft({"name": self._name.rpartition(".")[2]}, renumber=True)
            self._task = draft.hold_place(NeedsScheduler(f"the tasks of {self._name} cannot be known"))
        return [self._task]

    def _subclass(self, base: type) -> Any:
        return type(self._name.rpartition(".")[2], (base,), {})

    def __mro_entries__(self, _: object) -> tuple[type, ...]:
        return (self._subclass(_LibraryGroup if arguments.is_group(self._name) else _Subclass),)


class _LibraryGroup(Group):
    """A group that makes its own tasks. One placeholder with the group's name stands for them."""

    def __init__(self, group_id: str | None = None, *_: Any, **options: Any) -> None:
        kind, parent = type(self).__name__, options.get("parent_group")
        draft = Draft(
            {"name": group_id or kind, "dag": options.get("dag"), "task_group": parent}, renumber=True
        )
        super().__init__(draft.local_id, parent_group=parent, workflow=draft.workflow)
        self.tasks.append(draft.hold_place(NeedsScheduler(f"the tasks of {kind} cannot be known")))

    def __getattr__(self, name: str) -> Any:
        return getattr(Unconverted(type(self).__name__), name)


class _Subclass(Linkable):
    """The base of a file's own operators. It holds its task, since they may set any attribute."""

    _task: Any = None

    def __new__(cls, *_: Any, **options: Any) -> Self:
        made = super().__new__(cls)
        vars(made)["_given"] = options  # Its own __init__ keeps some, and results among them give edges.
        return made

    def __init__(self, task_id: str | None = None, *_: Any, **options: Any) -> None:
        if task_id:
            self._task = self.partial(**self._given | options | {"task_id": task_id})

    @classmethod
    def partial(cls, **options: Any) -> Any:
        return Draft(options).fail(*(one.__name__ for one in cls.__mro__))

    def ends(self, *, last: bool) -> list[Any]:
        return [self._task] if self._task else []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._task or Unconverted(type(self).__name__), name)


Variable.stand_in = Unconverted
