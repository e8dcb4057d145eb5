"""What task bodies may use in place of Airflow. Each is copied into the script of a task that needs it,
so workers need not have this package. That is why imports stand inside the functions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, ClassVar

from bridge.dolphin.environment import worker_environ as worker_environ


class AirflowException(Exception):
    """Fails the task."""


def days_ago(n: int, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> datetime:
    import datetime as dt

    time = dt.time(hour, minute, second, microsecond, dt.timezone(dt.timedelta()))
    return dt.datetime.combine(dt.datetime.now(time.tzinfo).date() - dt.timedelta(days=n), time)


def utc_datetime(*args: Any, **kwargs: Any) -> datetime:
    import datetime as dt

    moment = dt.datetime(*args, **kwargs)
    return moment if moment.tzinfo else moment.replace(tzinfo=dt.timezone(dt.timedelta()))


class Variable:
    """A DolphinScheduler parameter, or else AIRFLOW_VAR_<KEY> in the environment, or else the default."""

    # In a task's script: each key's placeholder, which the server replaces if it has that parameter.
    parameters: ClassVar[dict[str, str] | None] = None
    stand_in: ClassVar[Callable[[str], Any] | None] = None

    @classmethod
    def get(cls, key: str, default_var: Any = ..., deserialize_json: bool = False, default: Any = ...) -> Any:
        import json
        import os

        text = (cls.parameters or {}).get(key)
        if text is None or text == "$" + "{" + key + "}":
            text = os.environ.get("AIRFLOW_VAR_" + key.upper())
        if text is not None:
            return json.loads(text) if deserialize_json else text
        if default_var is not ... or default is not ...:
            return default if default_var is ... else default_var
        if cls.stand_in:
            return cls.stand_in(f"the variable {key}")
        raise KeyError(f"set the parameter {key}, or AIRFLOW_VAR_{key.upper()} in the environment")

    @classmethod
    def reference(cls, key: str, default_var: Any = ..., default: Any = ...) -> Any:
        """Text that stands for the variable until the task runs."""
        if cls.parameters is not None:
            return cls.get(key, default_var, default=default)
        given = [repr(str(value)) for value in (default_var, default) if value is not ...]
        return "{{ var.value.get(" + ", ".join([repr(key), *given]) + ") }}"


class DatasourceHook:
    """Connects to the DolphinScheduler datasource that is named like the Airflow connection."""

    kind = ""

    def __init__(self, datasource_name: str = "", database: str | None = None) -> None:
        self.datasource_name = datasource_name
        self.database = database

    def connect(self, **settings: Any) -> Any:
        raise NotImplementedError

    def get_conn(self) -> Any:
        from pydolphinscheduler.models.datasource import Datasource

        found = Datasource.get(self.datasource_name, self.kind).connection
        login = {"user": found.username, "password": found.password}
        return self.connect(host=found.host, port=found.port, database=self.database or found.schema, **login)

    def _with_cursor(self, work: Callable[[Any], Any], autocommit: bool = False) -> Any:
        connection = self.get_conn()
        try:
            if autocommit and callable(connection.autocommit):
                connection.autocommit(True)
            elif autocommit:
                connection.autocommit = True
            result = work(connection.cursor())
            connection.commit()
            return result
        finally:
            connection.close()

    def run(
        self,
        sql: str | Iterable[str],
        autocommit: bool = False,
        parameters: Any = None,
        handler: Callable[[Any], Any] | None = None,
    ) -> Any:
        def work(cursor: Any) -> Any:
            results = []
            for statement in [sql] if isinstance(sql, str) else sql:
                cursor.execute(statement, parameters or None)
                results.append(handler(cursor) if handler else None)
            return results[0] if isinstance(sql, str) else results if handler else None

        return self._with_cursor(work, autocommit)

    def get_records(self, sql: str, parameters: Any = None) -> Any:
        return self.run(sql, False, parameters, lambda cursor: cursor.description and cursor.fetchall())

    def get_first(self, sql: str, parameters: Any = None) -> Any:
        return self.run(sql, False, parameters, lambda cursor: cursor.description and cursor.fetchone())

    def insert_rows(
        self, table: str, rows: Iterable[Sequence[Any]], target_fields: Sequence[str] | None = None
    ) -> None:
        # As in Airflow, the table and the fields are SQL that the DAG's author wrote.
        fields = f"({', '.join(target_fields)})" if target_fields else ""

        def work(cursor: Any) -> None:
            for row in rows:
                marks = ", ".join(["%s"] * len(row))
                cursor.execute(f"INSERT INTO {table} {fields} VALUES ({marks})", tuple(row))

        self._with_cursor(work)


class PostgresHook(DatasourceHook):
    kind = "postgresql"

    def connect(self, **settings: Any) -> Any:
        import importlib

        return importlib.import_module("psycopg2").connect(**settings)


class MySqlHook(DatasourceHook):
    kind = "mysql"

    def connect(self, **settings: Any) -> Any:
        import importlib

        return importlib.import_module("pymysql").connect(**settings)
