"""Workers on hosts of their own, which join and leave in mid-import. Needs root.

Each host is a set of namespaces, with an empty folder where the source lies. Their network is inside
one more namespace, which has no way out.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, Figure, require
from benchmarks.handlers import WAIT_SECONDS
from devstack.command import FANOUT, behave_as_a_command
from devstack.install import install
from devstack.process import HOST, Process
from devstack.programs import Program

IP = Program("ip", ("iproute2",))
NETWORK = "10.77.0"
HUB = f"{NETWORK}.1"
PROCESSES = 4
CHUNKS, CHUNK_SIZE = 2400, 100
PHASE_SECONDS = 6


def hosts(bench: Bench) -> Iterator[Figure]:
    install([IP])
    output = bench.run("unshare", "--net", sys.executable, "-m", __name__, bench.folder)
    for line in output.splitlines():
        yield Figure(*line.split(": "))


class Host:
    def __init__(self, bench: Bench, number: int) -> None:
        self._bench = bench
        self._link = f"host{number}"
        log = bench.folder / f"{self._link}.log"
        holding = ["unshare", "--net", "--mount", "--uts", "sh", "-c", "echo ready; exec sleep infinity"]
        holder = bench.enter_context(Process(holding, log=log))
        holder.wait_until(lambda: "ready" in holder.output())
        inside = ["nsenter", "--target", holder.pid, "--net", "--mount", "--uts"]
        bench.run(
            IP.path(), "link", "add", self._link, "type", "veth", "peer", "name", "eth0", "netns", holder.pid
        )
        bench.run(IP.path(), "link", "set", self._link, "master", "hub", "up")
        bench.run(*inside, IP.path(), "address", "add", f"{NETWORK}.{number + 1}/24", "dev", "eth0")
        bench.run(*inside, IP.path(), "link", "set", "eth0", "up")
        bench.run(*inside, "hostname", self._link)
        bench.run(*inside, "mount", "-t", "tmpfs", "none", bench.folder)
        require("the files that a host sees", bench.run(*inside, "ls", bench.folder), "")
        urls = {name: value.replace(HOST, HUB) for name, value in bench.env.items()}
        self.worker = bench.start_worker(*inside, FANOUT, "worker", "--concurrency", PROCESSES, env=urls)

    def unplug(self) -> None:
        self._bench.run(IP.path(), "link", "set", self._link, "down")
        self._bench.callback(self.worker.kill)


def _open_to_the_hosts(bench: Bench) -> None:
    bench.run(IP.path(), "link", "add", "hub", "up", "type", "bridge")
    bench.run(IP.path(), "address", "add", f"{HUB}/24", "dev", "hub")
    with (bench.postgres.data / "pg_hba.conf").open("a") as rules:
        rules.write(f"host all all {NETWORK}.0/24 trust\n")
    command = bench.postgres.command()
    bench.postgres.command = lambda: [*command, f"--listen_addresses={HOST},{HUB}"]
    bench.postgres.restart()
    with bench.redis.client() as client:
        client.config_set("protected-mode", "no")
        client.config_set("bind", f"{HOST} {HUB}")


def _measure(bench: Bench) -> None:
    def report(phase: str, live_hosts: int) -> None:
        time.sleep(2)  # for the window of tickets to widen
        [before] = bench.latest("chunks_done")
        time.sleep(PHASE_SECONDS)
        rate = (bench.latest("chunks_done")[0] - before) / PHASE_SECONDS
        print(f"{phase}: {rate:.0f} chunks a second, of {live_hosts * PROCESSES / WAIT_SECONDS:.0f} possible")

    _open_to_the_hosts(bench)
    bench.empty_the_table()
    members = [Host(bench, 1)]
    flags = ["--handler", "benchmarks.handlers:write_and_wait", "--chunk-size", CHUNK_SIZE, "--no-wait"]
    bench.run(*bench.fanout(bench.orders(CHUNKS * CHUNK_SIZE), *flags))
    report(f"one host of {PROCESSES} processes", 1)
    members.append(Host(bench, 2))
    report("a second joins", 2)
    members += [Host(bench, 3), Host(bench, 4)]
    report("two more join", 4)
    members[0].worker.stop()
    report("the first leaves", 3)
    members[1].unplug()
    report("the second loses its link", 2)
    members[2].worker.wait_until(lambda: bench.latest("state") != ("running",), timeout=300)
    require("the import", bench.latest("state"), ("succeeded",))
    rows = CHUNKS * CHUNK_SIZE
    require("the rows", bench.sql("SELECT count(*), count(DISTINCT order_id) FROM orders"), (rows, rows))
    [repeated] = bench.sql("SELECT count(*) FROM bridge_chunks WHERE attempts > 1")
    print(f"at the end: all {rows:,} rows are there once, and {repeated} chunks were run again")


if __name__ == "__main__":
    behave_as_a_command()
    subprocess.run([IP.path(), "link", "set", "lo", "up"], check=True)
    with Bench(Path(sys.argv[1]), Path(sys.argv[1]), repeats=1, scale=1) as isolated:
        _measure(isolated)
