"""Strikes the first attempt to publish each table whose name is a fault and a moment.

As `worker` this is `fanout`, and otherwise it is the library's process.
"""

import os
import signal
import sys
import types
from pathlib import Path

from bridge.warehouses.library import __main__ as libraries
from bridge.warehouses.library import base


def strike(table, moment, *pids):
    fault, _, when = table.partition("_")
    mark = Path(os.environ["FAULTS_FOLDER"], f"struck-{table}")
    if when == moment and not mark.exists():
        mark.write_text(" ".join(map(str, pids)))
        for pid in pids:
            os.kill(pid, signal.SIGKILL if fault == "killed" else signal.SIGSTOP)


def as_library():
    check, batches = base.Library._require_as_planned, base.Chunks.batches

    def checked(self, *arguments):
        def striking(chunks, *more):
            for number, batch in enumerate(batches(chunks, *more)):
                if number == 2:
                    strike(self.name, "writing", os.getppid(), os.getpid())
                yield batch

        base.Chunks.batches = striking
        check(self, *arguments)

    base.Library._require_as_planned = checked
    libraries.main()


def as_fanout():
    from bridge.cli.main import main
    from bridge.warehouses.library import process

    call = process.call

    def calling(request, chunks):
        table = request[1].name if request[2] == "publish" else ""

        def sending():
            for chunk in chunks:
                yield chunk
                strike(table, "sending", os.getpid())

        answer = call(request, sending())
        strike(table, "committed", os.getpid())
        return answer

    process.call = calling
    process.library = types.SimpleNamespace(__name__="tests.publishing_faults")
    sys.exit(main())


if __name__ == "__main__":
    as_fanout() if "worker" in sys.argv else as_library()
