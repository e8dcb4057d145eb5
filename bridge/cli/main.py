"""The entry point: parses, runs one command, and turns errors into a line and an exit status."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from bridge.cli.output import Output
from bridge.cli.parser import build_parser
from bridge.cli.settings_file import with_settings_file
from bridge.core import logs
from bridge.core.errors import BridgeError

REFUSED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
    output = Output(as_json="--json" in arguments and not {"-h", "--help"} & set(arguments))
    try:
        return _run(build_parser().parse_args(arguments), output)
    except BridgeError as error:
        output.error(str(error))
        return REFUSED
    except KeyboardInterrupt:
        output.error("interrupted")
        return INTERRUPTED
    except BrokenPipeError:  # as in `fanout rejects ID | head`
        output.silence()
        return PIPE_CLOSED
    except Exception as error:
        output.error(f"unexpected {type(error).__name__}; the traceback follows")
        if logs.are_json():
            logging.getLogger("bridge").exception("%s", error)
            return 1
        raise


def _run(parsed: argparse.Namespace, output: Output) -> int:
    options = vars(parsed)
    module, _, function = options.pop("command").partition(":")
    options.pop("json", None)
    if options.pop("log_format") == "json":
        logs.log_as_json()
    sys.path.append(str(Path.cwd()))  # for handlers beside the user
    # Chunks make many objects and few cycles; searching them took a tenth of the time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # With huge pages, Arrow's allocator holds about 70 MB more and takes longer. It reads this when loaded.
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
    if function != "worker":
        logging.basicConfig(format="fanout: %(message)s")
        logs.hide_interruptions()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    command = getattr(_imported(module), function)
    if "config" in options:
        options = with_settings_file(function, options)
    status: int = command(output, **options)
    return status


def _imported(module: str) -> ModuleType:
    """What importing makes stays for good, so the collector need never search it."""
    if module not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(module)
        finally:
            gc.freeze()
            gc.enable()
    return sys.modules[module]
