import pytest
import sqlalchemy as sa

from bridge import SourceError
from bridge.testing import run_handler


@pytest.fixture
def query():
    engine = sa.create_engine("sqlite://")
    with engine.connect() as connection:
        yield lambda statement: connection.execute(sa.text(statement))
    engine.dispose()


@pytest.mark.parametrize("shape", [lambda result: result, sa.Result.mappings, sa.Result.all])
def test_a_result_gives_rows_with_their_column_names(query, shape):
    result = shape(query("SELECT 1 AS id, 'a' AS name UNION ALL SELECT 2, NULL"))
    assert run_handler(list, result).results == [[{"id": 1, "name": "a"}, {"id": 2, "name": None}]]


@pytest.mark.parametrize(
    ("statement", "message"),
    [("SELECT 1 AS id, 2 AS id", "several columns called 'id'"), ("CREATE TABLE t (n int)", "not a query")],
)
def test_a_result_that_would_lose_something_is_refused(query, statement, message):
    with pytest.raises(SourceError, match=message):
        run_handler(list, query(statement))
