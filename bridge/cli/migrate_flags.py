"""The flags of `fanout migrate`. Nothing heavy is imported here, so `--help` is quick."""

import argparse


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="DAG files, folders of them, or - for standard input")
    where = parser.add_mutually_exclusive_group().add_argument
    where("-o", "--output", dest="folder", metavar="DIR", help="write the same file names under DIR")
    where("-i", "--inplace", action="store_true", help="replace each file by its result")
    where("-d", "--diff", action="store_true", help="print what would change, and write nothing")
    add("-I", "--include", action="append", metavar="GLOB", help="a folder's files to take (default: *.py)")
    add("-E", "--exclude", action="append", metavar="GLOB", help="a folder's files to leave")
    add("-r", "--custom-rules", action="append", metavar="PATH", help="a YAML rule file, or a folder of them")
    add("-R", "--custom-only", action="store_true", help="use none of the built-in rules")
    add("-m", "--multiprocess", type=int, default=1, metavar="N", help="processes (default: 1)")
    add(
        "--airflow-version",
        type=int,
        choices=(1, 2, 3),
        help="the Airflow that ran the files, where their imports do not tell",
    )
    add("--fallback", choices=("airflow",), help="have Airflow's command run each task that does not convert")
    add(
        "--helpers",
        action="append",
        metavar="DIR",
        help="a further folder that DAGs import from, such as plugins",
    )
    add(
        "--check", action="store_true", help="run each result with no server, and report what it would submit"
    )
    add("--list-rules", action="store_true", help="list the rules, and convert nothing")
