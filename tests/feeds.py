"""A settings file and a vendor's folder, for the tests of feeds."""

import itertools
import os
from pathlib import Path

import yaml

import bridge

_clock = itertools.count(1_700_000_000)


def write_settings(defaults=None, path="fanout.yaml", **feeds):
    settings = {"defaults": {"settle": 0, "workers": 1, **(defaults or {})}, "feeds": feeds}
    Path(path).write_text(yaml.safe_dump(settings, sort_keys=False))


def deliver(path, content=""):
    """Each file is a second newer than the one before it, and all are old."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    upload = path.with_name(".upload")
    upload.write_bytes(content if isinstance(content, bytes) else content.encode())
    moment = next(_clock)
    os.utime(upload, (moment, moment))
    return upload.replace(path)


def poll(*names, **options):
    """The outcome of each file, with a ! where it alerts."""
    results = bridge.poll(*names, **options)
    return {result.file or result.feed: result.outcome + "!" * result.failed for result in results}


def files_in(folder):
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def note_alert(report):
    with Path("alerts").open("a") as file:
        print(report.error, file=file)


def fail_while_away(rows):
    if Path("away").exists():
        raise ConnectionRefusedError("the API is away")
