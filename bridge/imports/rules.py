"""The one function that run, preview, resume, undo and the pages ask."""

from collections.abc import Sequence
from typing import overload

from bridge.imports.entries import Entry
from bridge.imports.questions import Arrival, ResumeRequest, UndoRequest
from bridge.imports.resuming import decide_resume
from bridge.imports.running import decide_run
from bridge.imports.undoing import decide_undo
from bridge.imports.verdicts import Refuse, Resume, RunVerdict, Undo


@overload
def decide(history: Sequence[Entry], question: Arrival) -> RunVerdict: ...
@overload
def decide(history: Sequence[Entry], question: ResumeRequest) -> Resume | Refuse: ...
@overload
def decide(history: Sequence[Entry], question: UndoRequest) -> Undo | Refuse: ...


def decide(history: Sequence[Entry], question: Arrival | ResumeRequest | UndoRequest) -> RunVerdict | Undo:
    """`history` is the destination's imports that could matter, oldest first."""
    match question:
        case Arrival():
            return decide_run(history, question)
        case ResumeRequest():
            return decide_resume(history, question)
        case UndoRequest():
            return decide_undo(history, question)
