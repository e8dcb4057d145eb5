"""A runner keeps what it knows of an import between chunks, and must still heed every change to it."""

import dataclasses
import re

import pytest

from bridge import UsageError
from bridge.client.request import make_request
from bridge.client.submitting import submit
from bridge.coordination import pruning, resuming
from bridge.ledger import attempts, lifecycle
from bridge.worker.runner import Runner
from tests.by_hand import ByHand
from tests.sites import Site


class Underway:
    """Forty chunks of ten rows, of which the runner has done two."""

    def __init__(self, site, **destination):
        self.site = site
        request = make_request(10, **(destination or {"table": "numbers"}), **site.settings)
        self.backend = ByHand(request.settings)
        self.run = submit(({"n": n} for n in range(400)), dataclasses.replace(request, backend=self.backend))
        self.runner = Runner(request.settings, self.backend)
        self.deliver(2)

    def deliver(self, most=1000):
        while self.backend.queue and (most := most - 1) >= 0:
            self.runner.run(self.backend.queue.popleft())

    def locked(self):
        return self.run._ledger.locked(self.run.id)


@pytest.fixture
def on_postgres(postgres_url, tmp_path):
    with Site("local", tmp_path, database_url=postgres_url) as site:
        yield site


@pytest.fixture
def underway(on_postgres):
    return Underway(on_postgres)


def test_claims_alone_keep_the_tickets_coming(underway):
    underway.deliver()
    report = underway.run.status()
    assert (report.state, report.rows_done, report.chunks_done) == ("succeeded", 400, 40)
    assert underway.site.numbers("numbers") == list(range(400))


def traffic_during(underway, deliveries):
    """The messages between the runner's session and the server."""
    with underway.runner._ledger.database.connect() as connection:
        session = connection.connection.driver_connection.pgconn
    with (path := underway.site.folder / "trace").open("w") as trace:
        session.trace(trace.fileno())
        underway.deliver(deliveries)
        session.untrace()
    return path.read_text(errors="replace")


def test_a_plain_import_leaves_no_error_in_the_servers_log(underway):
    traffic = traffic_during(underway, 38)
    assert (traffic.count("CopyInResponse"), traffic.count("ErrorResponse")) == (38, 0)


def meanwhile(monkeypatch, act):
    """Between the next chunk's writes and its done mark."""
    first_step = attempts.record_rejects

    def act_first(*given, **named):
        monkeypatch.setattr(attempts, "record_rejects", first_step)
        act()
        return first_step(*given, **named)

    monkeypatch.setattr(attempts, "record_rejects", act_first)


@pytest.mark.parametrize("url", ["postgres_url", "pgbouncer_url", "newest_postgres_url"])
def test_an_early_chunk_that_ends_last_ends_the_import(url, request, tmp_path, monkeypatch):
    with Site("local", tmp_path, database_url=request.getfixturevalue(url)) as site:
        underway = Underway(site)
        meanwhile(monkeypatch, underway.deliver)
        underway.deliver(1)
        report = underway.run.status()
        assert (report.state, report.rows_done, report.chunks_done) == ("succeeded", 400, 40)
        assert site.numbers("numbers") == list(range(400))
        assert site.sql("SELECT max(attempts) FROM bridge_chunks") == [(1,)]


@pytest.mark.parametrize("done", [2, 38], ids=["midway", "near the end"])
def test_a_chunk_whose_lease_went_to_another_neither_lands_nor_counts(underway, monkeypatch, done):
    underway.deliver(done - 2)
    meanwhile(monkeypatch, lambda: underway.site.sql("UPDATE bridge_chunks SET token = 'another'"))
    underway.deliver(1)
    assert underway.site.numbers("numbers") == list(range(done * 10))
    assert underway.run.status().rows_done == done * 10


def first_number(rows):
    return rows[0]["n"]


def test_a_result_is_never_part_of_a_statement_that_the_server_may_log(on_postgres):
    underway = Underway(on_postgres, handler=first_number)
    traffic = traffic_during(underway, 38)
    assert list(underway.run.results()) == list(range(0, 400, 10))
    assert "bridge_chunks" in traffic
    assert "::bytea" not in traffic


def into_checked(rows, chunk):
    chunk.connection.exec_driver_sql("INSERT INTO checked VALUES (%s)", (rows[0]["n"],))


def test_a_handlers_error_at_the_commit_is_its_own(on_postgres):
    on_postgres.sql(
        """CREATE TABLE checked (n int);
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM TG_OP::int; END';
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON checked INITIALLY DEFERRED
            FOR EACH ROW WHEN (NEW.n = 20) EXECUTE FUNCTION fail()"""
    )
    underway = Underway(on_postgres, handler=into_checked, retries=0)
    underway.deliver()
    report = underway.run.status()
    assert (report.state, report.chunks_done) == ("failed", 39)
    assert 'invalid input syntax for type integer: "INSERT"' in report.error
    assert on_postgres.numbers("checked") == [n for n in range(0, 400, 10) if n != 20]


def test_the_advice_to_give_up_a_running_import_stops_it_first(underway):
    underway.site.sql("ALTER TABLE numbers RENAME COLUMN n TO m")
    with pytest.raises(UsageError) as refusal:
        resuming.resume(underway.run._ledger, underway.run.id, underway.backend, {})
    advised = re.findall("`fanout (.*?)`", str(refusal.value))
    assert advised == [f"cancel {underway.run.id}", f"prune {underway.run.id}"]
    underway.run.cancel()
    assert pruning.give_up(underway.run._ledger, underway.run.id).imports == 1


@pytest.mark.parametrize(
    ("change", "state"),
    [("TRUNCATE low", "failed"), ("CREATE TABLE high () INHERITS (numbers)", "succeeded")],
)
def test_a_table_with_parts_is_watched_in_each(on_postgres, change, state):
    on_postgres.sql("CREATE TABLE numbers (n int); CREATE TABLE low () INHERITS (numbers)")
    underway = Underway(on_postgres)
    on_postgres.sql(change)
    underway.deliver()
    assert underway.run.status().state == state


def test_a_second_delivery_does_nothing(underway):
    underway.backend.queue.appendleft(underway.backend.queue[0])
    underway.deliver(2)
    assert underway.site.numbers("numbers") == list(range(30))
    assert underway.run.status().chunks_done == 3


def test_cancelling_stops_them(underway):
    underway.run.cancel()
    underway.deliver()
    assert underway.site.numbers("numbers") == list(range(20))


def test_a_new_cap_holds_at_once(underway):
    with underway.locked() as (connection, record):
        record.update(connection, limits=dataclasses.replace(record.limits, max_in_flight=1))
        resuming.reopen(underway.run._ledger, connection, record, underway.backend)
    underway.site.sql("UPDATE bridge_chunks SET state = 'running' WHERE number = 39")
    underway.deliver()
    assert underway.site.numbers("numbers") == list(range(20))


def test_a_chunk_in_hand_of_an_import_that_is_given_up_does_not_land(underway, monkeypatch):
    def give_up():
        with underway.locked() as (connection, record):
            lifecycle.give_up(connection, record)

    meanwhile(monkeypatch, give_up)
    underway.deliver()
    assert underway.site.numbers("numbers") == list(range(20))
    assert underway.run.status().rows_done == 20
