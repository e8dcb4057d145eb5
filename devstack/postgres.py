"""PostgreSQL."""

import re
import signal
import uuid
from pathlib import Path

import psycopg
from psycopg import sql

from devstack.process import HOST, StartFailed
from devstack.programs import PROGRAMS
from devstack.server import Server

USER = "bridge"


class PostgresServer(Server):
    program = PROGRAMS["postgres"]
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.
    refuses_root = True

    def tool(self, name: str) -> Path:
        """A program that comes with the server, such as `psql`."""
        return self.executable.resolve().with_name(name)

    def create_data(self) -> None:
        options = [f"--username={USER}", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self.spawn([self.tool("initdb"), *options, self.data]).wait_for_success()

    def command(self) -> list[str | Path]:
        options = [f"--port={self.port}", f"--listen_addresses={HOST}", "--unix_socket_directories="]
        options += ["--max_connections=300"]  # Airflow and a few workers of each kind pass the usual 100.
        if not self.durable:
            options += ["--fsync=off", "--full_page_writes=off"]
        return [self.executable, "-D", self.data, *options]

    def start(self) -> None:
        try:
            super().start()
        except StartFailed as failure:
            # Recovery trips over an unlogged table that was going away at the crash, and clears it next time.
            if not re.search(r"could not create file .*: File exists", str(failure)):
                raise
            super().start()

    def is_ready(self) -> bool:
        try:
            self._execute(sql.SQL("SELECT 1"))
        except psycopg.OperationalError:
            return False
        return True

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{USER}@{HOST}:{self.port}/{database}"

    def create_database(self, name: str | None = None) -> str:
        """The URL of a new, empty database."""
        name = name or f"db_{uuid.uuid4().hex[:12]}"
        self._execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.url(name)

    def drop_database(self, url: str) -> None:
        self._execute(sql.SQL("DROP DATABASE IF EXISTS {} (FORCE)").format(sql.Identifier(Path(url).name)))

    def _execute(self, statement: sql.SQL | sql.Composed) -> None:
        with psycopg.connect(self.url(), autocommit=True, connect_timeout=10) as connection:
            connection.execute(statement)


class NewestPostgresServer(PostgresServer):
    program = PROGRAMS["newest_postgres"]
