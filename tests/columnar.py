"""DuckDB and Delta tables, as each library's own reader sees them."""

import os
import sys

import deltalake
import duckdb
import pyarrow as pa

SETTINGS = {"autoinstall_known_extensions": False}


class DuckDBFile:
    def __init__(self, folder):
        self.path = folder / "a.duckdb"
        self.target = f"duckdb:///{self.path}"

    def connect(self):
        return duckdb.connect(self.path, config=SETTINGS)

    def sql(self, statement):
        with self.connect() as connection:
            return connection.execute(statement).fetchall()

    def has(self, table):
        return (table,) in self.sql("SHOW TABLES")

    def rows(self, table, columns="*"):
        with self.connect() as connection:
            connection.execute("SET TimeZone = 'UTC'")
            found = connection.sql(f"SELECT {columns} FROM {table} ORDER BY 1")
            return _tuples(found.to_arrow_table())

    def delete(self, table, condition):
        self.sql(f"DELETE FROM {table} WHERE {condition}")

    def held(self, site, read_only=False):
        """Another process, which has the file open until it is killed."""
        script = f"import duckdb, time; c = duckdb.connect('{self.path}', {read_only}, config={SETTINGS})"
        holder = site.spawn(sys.executable, "-uc", f"{script}; print('open'); time.sleep(600)")
        holder.wait_until(lambda: "open" in holder.output())
        return holder


class DeltaLake:
    def __init__(self, root):
        """`root` is a folder, or the fixture `s3_url`."""
        self.root, self.options = root, {}
        self.target = f"delta+file://{root}"
        if str(root).startswith("s3:"):
            self.target = f"delta+{root}"
            names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
            self.options = {name: os.environ[name] for name in names}
            self.options |= {"AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}

    def table(self, name):
        return deltalake.DeltaTable(f"{self.root}/{name}", storage_options=self.options)

    def has(self, table):
        try:
            self.table(table)
        except deltalake.exceptions.TableNotFoundError:
            return False
        return True

    def rows(self, table, columns="*"):
        query = deltalake.QueryBuilder().register("t", self.table(table))
        return _tuples(pa.table(query.execute(f"SELECT {columns} FROM t ORDER BY 1").read_all()))

    def delete(self, table, condition):
        self.table(table).delete(condition)


def _tuples(table):
    return [tuple(row.values()) for row in table.to_pylist()]
