"""Every command and flag. Nothing heavy is imported here, so `--help` is quick."""

import argparse
import dataclasses
from collections.abc import Collection
from typing import Any, NoReturn

from bridge.cli import migrate_flags
from bridge.client.groups import OPTION_GROUPS
from bridge.core.errors import UsageError
from bridge.core.limits import Limits
from bridge.core.options import flag_of
from bridge.core.redact import redact
from bridge.core.report import SHOWN_STATES
from bridge.core.settings import Settings
from bridge.core.times import read_age
from bridge.destinations.options import TableOptions

_LEDGER = ("database_url", "ledger_schema", "store_url")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later flag begins the same way.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{redact(message)} (see `{self.prog} --help`)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fanout", description="Cut a file into chunks, and load each exactly once.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.set_defaults(command=f"bridge.cli.{module}:{name}")
        added.add_argument("--json", action="store_true", help="print one JSON value and nothing else")
        added.add_argument("--log-format", choices=("text", "json"), help="of the lines on standard error")
        return added

    run = command("run", "running", "import a source and wait for it")
    run.usage = "fanout run SOURCE... (--table TABLE | {--handler,--each-row} MODULE:NAME) [options]"
    _add_source(run)
    for group in OPTION_GROUPS:
        _add_flags(run, group)

    poll = command("poll", "polling", "load the files that are new in the feeds of fanout.yaml")
    poll.add_argument("names", metavar="FEED", nargs="*", help="default: every feed")
    poll.add_argument("--watch", action="store_true", help="keep polling until stopped")
    poll.add_argument(
        "--every", type=float, default=30, metavar="N", help="seconds between polls (default: 30)"
    )
    poll.add_argument("--dry-run", action="store_true", help="say which files are ready, and load none")
    poll.add_argument(
        "--try-again",
        metavar="FILE",
        nargs="?",
        const="",
        help="first have this file of FEED opened again, or all its broken ones",
    )
    poll.add_argument(
        "--give-up", metavar="FILE", help="first give up this file of FEED, so that later ones load"
    )
    _add_flags(poll, Settings)

    resume = command("resume", "running", "run what an import has left, and wait for it")
    resume.add_argument("import_id", metavar="ID")
    resume.add_argument("--backend", help="go on with local, celery or airflow (default: the same)")
    resume.add_argument("--force", action="store_true", help="even over a newer import, or against a doubt")
    _add_flags(resume, Limits)
    _add_flags(resume, Settings)
    for starter in (run, resume):
        starter.add_argument("--no-wait", action="store_true", help="return once dispatch has begun")

    worker = command("worker", "running", "start a Celery worker")
    worker.add_argument("--concurrency", type=int, metavar="N", help="processes (default: one per core)")
    worker.add_argument("--loglevel", default="info", choices=("debug", "info", "warning", "error"))
    _add_flags(worker, Settings, (*_LEDGER, "broker_url", "queue", "lease_seconds"))

    status = command("status", "monitoring", "show one import, or list the latest")
    status.add_argument("import_id", metavar="ID", nargs="?")
    status.add_argument("--limit", type=int, default=20, metavar="N", help="imports, or chunks in each state")
    status.add_argument("--table", default="", help="list only the imports into this table, or handler")
    status.add_argument("--state", choices=SHOWN_STATES, help="list only those in this state")
    status.add_argument("--since", metavar="WHEN", help="list only those begun since, as 24h or 2026-01-31")
    status.add_argument("--feeds", action="store_true", help="show only the feeds, which --json then gives")

    metrics = command("metrics", "monitoring", "print figures for alerts, in Prometheus's text format")
    _add_flags(metrics, Settings, _LEDGER)

    ui = command("ui", "monitoring", "serve the Imports pages")
    ui.add_argument("--port", type=int, default=8000, help="default: 8000")
    ui.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    ui.add_argument("--token", help="needed on any address but loopback (default: BRIDGE_UI_TOKEN)")
    ui.add_argument("--viewer-token", metavar="TOKEN", help="to look only (default: BRIDGE_UI_VIEWER_TOKEN)")
    ui.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="answer to this name too"
    )
    _add_flags(
        ui, Settings, (*_LEDGER, "airflow_url", "airflow_token", "airflow_username", "airflow_password")
    )

    cancel = command("cancel", "manage", "stop what an import has not begun")
    cancel.add_argument("import_id", metavar="ID")

    undo = command("undo", "manage", "take back an import that had --lineage")
    undo.add_argument("import_id", metavar="ID")
    undo.add_argument("--dry-run", action="store_true", help="give the counts, and change nothing")
    undo.add_argument("--force", action="store_true", help="accept values that the table's triggers change")

    rejects = command("rejects", "manage", "show the rows that did not land, and why")
    rejects.add_argument("import_id", metavar="ID")
    rejects.add_argument("-o", "--output", dest="path", metavar="FILE", help="write a CSV to mend and import")

    results = command("results", "results", "show what a handler returned, as JSON Lines")
    results.add_argument("import_id", metavar="ID")
    results.add_argument("-o", "--output", dest="path", metavar="FILE", help="write .jsonl, .csv or .parquet")

    prune = command("prune", "manage", "remove old imports' details and half-staged leftovers")
    prune.add_argument("import_id", metavar="ID", nargs="?", help="prune this one now, even if unfinished")
    prune.add_argument(
        "--older-than", type=_seconds, default="30d", metavar="AGE", help="such as 12h (default: 30d)"
    )
    for keeper in (status, cancel, undo, rejects, results, prune):
        _add_flags(keeper, Settings, _LEDGER)

    preview = command("preview", "feed_preview", "show how a source would be read, and what a run would do")
    _add_source(preview)
    preview.add_argument("--rows", type=int, default=10, metavar="N", help="rows to show (default: 10)")
    preview.add_argument(
        "--as-feed", action="store_true", help="print a feed for such files, for fanout.yaml"
    )
    for group in OPTION_GROUPS:
        _add_flags(preview, group)

    doctor = command("doctor", "doctor", "check the database, targets, store, broker, workers and Airflow")
    doctor.add_argument("--backend", help="check this backend though nothing is set for it")
    doctor.add_argument("--target", help="check only this target, and look for --table in it")
    doctor.add_argument("--table", help="check the grants for loading this table too")
    _add_flags(doctor, TableOptions, ("schema", "mode"))
    _add_flags(doctor, Settings)

    refresh = command("refresh", "catalog", "publish the lists from which a DAG file gets its tasks")
    refresh.add_argument("path", metavar="DAG_FILE")
    refresh.add_argument("--dag-id", metavar="ID", help="refresh only this DAG's catalog")
    refresh.add_argument("--allow-empty", action="store_true", help="accept a list that has become empty")

    migrate_flags.add_flags(command("migrate", "migrate", "convert Airflow DAG files to DolphinScheduler"))
    return parser


def _add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="SOURCE", nargs="*", help="a path or an fsspec URL, or several")
    parser.add_argument(
        "--glob", metavar="PATTERN", help="the files that match, in the folder SOURCE if one is given"
    )


def _add_flags(parser: argparse.ArgumentParser, options: type[Any], only: Collection[str] = ()) -> None:
    group = parser.add_argument_group(OPTION_GROUPS[options])
    if options is Settings:
        group.description = "Each is also a variable: --database-url is BRIDGE_DATABASE_URL."
        group.add_argument("--config", metavar="FILE", help="the feeds' settings (default: ./fanout.yaml)")
        group.add_argument("--feed", metavar="NAME", help="take the settings of this feed")
    for field in dataclasses.fields(options):
        flag = flag_of(field)
        if not flag or (only and field.name not in only):
            continue
        parse = field.metadata["parse"]
        if field.metadata["word"]:
            word = field.metadata["word"]
        elif parse in (int, float):
            word = "N"
        else:
            word = field.name.rpartition("_")[2].upper()
        ways: dict[Any, dict[str, Any]] = {
            bool: {"action": argparse.BooleanOptionalAction},
            dict: {"action": _AddPair, "metavar": "NAME=VALUE"},
        }
        how = ways.get(parse, {"type": parse, "metavar": word})
        group.add_argument(flag, dest=field.name, help=field.metadata["help"].replace("%", "%%"), **how)


class _AddPair(argparse.Action):
    def __call__(self, _parser: object, parsed: argparse.Namespace, text: Any, _flag: object = None) -> None:
        name, equals, value = text.partition("=")
        if not name or not equals:
            raise argparse.ArgumentError(self, "write it as NAME=VALUE")
        setattr(parsed, self.dest, {**(getattr(parsed, self.dest) or {}), name: value})


def _seconds(text: str) -> float:
    if (seconds := read_age(text)) is not None:
        return seconds
    raise argparse.ArgumentTypeError(f"{text!r} is not an age such as 30d, 12h or 0")
