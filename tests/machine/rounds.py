"""The long form of the state machine, for `make chaos`: rounds of sequences, each on a new ledger."""

import argparse
import contextlib
import gc
import logging
import multiprocessing
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from devstack.mariadb import MariaDBServer
from devstack.postgres import PostgresServer
from tests.machine import real_tables, user
from tests.machine.target_user import play_in_target

ROUND = 125


def prepare_process():
    logging.disable(logging.ERROR)  # the failures that it causes on purpose
    gc.freeze()
    gc.set_threshold(100_000)  # as the command does


def play_round(url, sequences, seed):
    user.SEEN.clear()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        play = play_in_target if seed % 8 > 5 else user.play  # a quarter of the rounds
        play(url or f"sqlite:///{folder}/tables.sqlite", sequences, seeded=seed)
    return user.SEEN


def play_round_on_real_tables(url, sequences, seed):
    real_tables.SEEN.clear()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return real_tables.play(url or f"sqlite:///{folder}/tables.sqlite", sequences, seed)


def start_round(pool, servers, sequences, seed):
    """Two rounds in five are on tables with random features, and take the three databases in turn."""
    postgres, mariadb = servers
    if seed % 5 < 3:
        return pool.submit(play_round, postgres.create_database() if seed % 2 else None, sequences, seed)
    server = (postgres, mariadb, None)[seed % 3]
    url = server and server.create_database()
    outcome = pool.submit(play_round_on_real_tables, url, sequences, seed)
    if server is mariadb:  # each look at its foreign keys reads those of every database
        outcome.add_done_callback(lambda _: mariadb.drop_database(url))
    return outcome


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.machine.rounds", description=__doc__)
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    parser.add_argument("--round", type=int, default=ROUND, help="sequences in a round")
    parser.add_argument("--jobs", type=int, help="processes (default: one per core)")
    given = parser.parse_args()
    sizes = [min(given.round, given.sequences - start) for start in range(0, given.sequences, given.round)]
    seen, failed = Counter(), 0
    with (
        PostgresServer(durable=False) as postgres,
        MariaDBServer(durable=False) as mariadb,
        ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn"), prepare_process) as pool,
    ):
        rounds = {
            seed: start_round(pool, (postgres, mariadb), size, seed)
            for seed, size in enumerate(sizes, given.seed)
        }
        for seed, outcome in rounds.items():
            if error := outcome.exception():
                failed += 1
                print(f"seed {seed} failed: {error.__cause__ or error}", flush=True)
            else:
                seen += outcome.result()
                print(f"seed {seed} passed", flush=True)
    for what, count in sorted(seen.items()):
        print(f"{count:8,} {what}")
    print(f"{failed} of {len(sizes)} rounds failed" if failed else f"{given.sequences:,} sequences passed")
    return bool(failed)


if __name__ == "__main__":
    raise SystemExit(main())
