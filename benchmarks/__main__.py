"""Run the benchmarks, and print each figure beside its target."""

import argparse
import compileall
import functools
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    all_rejected,
    api_calls,
    beside_copy,
    beside_peers,
    columnar,
    dag_runs,
    feeds,
    formats,
    growth,
    hosts,
    link,
    old_ledger,
    repeats,
    scaling,
    separate_target,
    workbook,
)
from benchmarks.bench import REPOSITORY, Bench
from benchmarks.chart import draw
from devstack.command import behave_as_a_command, say

PARTS = {
    "append": beside_copy.append,
    "modes": beside_copy.modes,
    "mirror": beside_copy.mirror,
    "json": formats.json_lines,
    "formats": formats.formats,
    "dlt": beside_peers.dlt,
    "peers": beside_peers.peers,
    "target": separate_target.separate_target,
    "columnar": columnar.columnar,
    "small": growth.small,
    "rows": growth.rows,
    "behind": growth.behind,
    "chunks": growth.chunks,
    "ledger": old_ledger.old_ledger,
    "sharpness": repeats.sharpness,
    "repeats": repeats.repeats,
    "lookup": repeats.lookup,
    "workbook": workbook.workbook,
    "rejects": all_rejected.all_rejected,
    "parts": feeds.parts,
    "lineage": feeds.lineage,
    "slices": feeds.slices,
    "polling": feeds.polling,
    "workers": scaling.workers,
    "api": api_calls.api_calls,
    "link": link.link,
    "hosts": hosts.hosts,
    "dagruns": dag_runs.dag_runs,
}
# These start their own servers, and print their own figures.
PROGRAMS = ("bad_rows", "catalog", "daily_import")


def main() -> None:
    names = [*PARTS, *PROGRAMS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(names)}")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take each median from")
    parser.add_argument("--scale", type=float, default=1, help="shrink the inputs, for a trial")
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the generated files for later runs")
    parser.add_argument("--chart", type=Path, help="where `dlt` or `peers` draws its chart, as SVG")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(names):
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    behave_as_a_command()
    compileall.compile_dir(REPOSITORY / "bridge", quiet=2)  # as installing does
    with tempfile.TemporaryDirectory(prefix="fanout-bench-") as folder:
        inputs = (arguments.inputs or Path(folder)).resolve()
        inputs.mkdir(parents=True, exist_ok=True)
        fresh_bench = functools.partial(Bench, Path(folder), inputs, arguments.repeats, arguments.scale)
        for name in arguments.parts or names:
            say(f"== {name}")
            if name in PROGRAMS:
                subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
                continue
            with fresh_bench() as bench:
                for figure in PARTS[name](bench):
                    say(str(figure))
                if name in ("dlt", "peers") and arguments.chart:
                    seconds = {
                        each: bench.seconds[each] for each in beside_peers.LOADERS if each in bench.seconds
                    }
                    arguments.chart.write_text(draw(seconds))


if __name__ == "__main__":
    main()
