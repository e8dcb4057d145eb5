"""What is stored must open in every later release."""

import base64
import random

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from bridge import ServiceError, UsageError
from bridge.core import chunk_format
from bridge.core.settings import Settings
from bridge.ledger import migrations
from bridge.ledger.ledger import Ledger
from bridge.ledger.schema import metadata
from tests import handlers

CHUNK_OF_FORMAT_1 = base64.b64decode(
    "QlJJREdFAQB0ZXh0AAAAAGuJqyb/////sAAAABAAAAAAAAoADAAGAAUACAAKAAAAAAEEAAwAAAAIAAgAAAAEAAgAAAAEAAAAAgAA"
    "AFAAAAAEAAAAyP///wAAAQIQAAAAIAAAAAQAAAAAAAAABQAAAHBsYWNlAAAACAAMAAgABwAIAAAAAAAAAUAAAAAQABQACAAGAAcA"
    "DAAAABAAEAAAAAAAAQUQAAAAHAAAAAQAAAAAAAAABQAAAHBsYWNlAAAABAAEAAQAAAAAAAAA/////+AAAAAUAAAAAAAAAAwAGAAG"
    "AAUACAAMAAwAAAAAAwQAHAAAAGAAAAAAAAAAAAAAAAwAHgAQAAQACAAMAAwAAACAAAAAJAAAABgAAAACAAAAAAAAAAAAAAAAAAYA"
    "CAAHAAYAAAAAAAABBQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB0AAAAAAAAAIAAAAAAAAAATAAAAAAAAADgAAAAAAAAAAAAA"
    "AAAAAAA4AAAAAAAAACEAAAAAAAAAAAAAAAIAAAACAAAAAAAAAAAAAAAAAAAAAgAAAAAAAAAAAAAAAAAAAAwAAAAAAAAAKLUv/SAM"
    "YQAAAAAAAAIAAAACAAAAAAAAAgAAAAAAAAAotS/9IAIRAADDqQAAAAAAEAAAAAAAAAAotS/9IBCBAAACAAAAAAAAAAQAAAAAAAAA"
    "AAAAAAAAAP////8AAAAA"
)


def test_the_migrations_give_the_tables_that_the_code_expects(database_url):
    database = Ledger(Settings.load(database_url=database_url)).database
    with database.transaction(reading=True) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrations.VERSION_TABLE})
        expected = sa.MetaData()
        for table in metadata.tables.values():
            table.to_metadata(expected, schema=None)
        assert compare_metadata(context, expected) == []
        assert all(name.startswith("bridge_") for name in sa.inspect(connection).get_table_names())


def test_a_newer_ledger_is_refused(local):
    local.fanout("status")
    local.sql(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(UsageError, match="newer fanout-bridge"):
        local.schedule([1], handler=handlers.echo)


def test_a_chunk_of_format_1_opens():
    rows = chunk_format.decode(CHUNK_OF_FORMAT_1)
    assert (rows.to_list(), rows.places.to_pylist()) == ([{"place": "é"}, {"place": ""}], [2, 4])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "damaged"),
        (CHUNK_OF_FORMAT_1[:-9], "damaged"),
        (CHUNK_OF_FORMAT_1.replace("é".encode(), b"ab"), "damaged"),
        (CHUNK_OF_FORMAT_1.replace(b"BRIDGE\1", b"BRIDGE\3"), "newer fanout-bridge"),
    ],
    ids=["empty", "cut", "changed", "newer"],
)
def test_a_chunk_that_cannot_be_trusted_is_refused(data, cause):
    with pytest.raises(ServiceError, match=cause):
        chunk_format.decode(data)


def test_a_chunk_larger_than_a_statement_is_stored_in_parts(local_on_each_database):
    rows = [random.Random(0).randbytes(6 * 2**20), random.Random(1).randbytes(12 * 2**20)]
    run = local_on_each_database.schedule(rows, handler="builtins:len")
    run.wait()
    assert list(run.results()) == [2]
