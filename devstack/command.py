"""What the commands of devstack share."""

import os
import signal
import sys
from pathlib import Path

FANOUT = Path(sys.executable).with_name("fanout")


def say(text: str) -> None:
    print(text, flush=True)


def behave_as_a_command() -> None:
    # The developer's own settings could point the command at a store or a queue that matters.
    for name in [name for name in os.environ if name.startswith("BRIDGE_")]:
        del os.environ[name]
    # However it is ended, unwind: the servers are in other process groups and would live on.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
