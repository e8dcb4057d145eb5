"""Find the servers' programs, which packages often put off PATH."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

# Root runs PostgreSQL as `nobody`, who may not be let into the checkout.
_CONDA_FOLDER = Path("/opt/devstack") if os.geteuid() == 0 else Path(__file__).parent.parent / ".run/conda"


class NotInstalled(Exception):
    """A server's program is missing. The message says what to install."""


@dataclass(frozen=True)
class Program:
    name: str
    debian: tuple[str, ...] = ()
    conda: str | None = None
    # Glob patterns below the root folder, tried before PATH.
    folders: tuple[str, ...] = ()

    @property
    def prefix(self) -> Path:
        """Where its conda package goes. Each has a folder of its own, as their libraries conflict."""
        return _CONDA_FOLDER / re.sub(r"\W+", "-", self.conda or self.name)

    def find(self) -> Path | None:
        folders = [
            str(folder)
            for pattern in self.folders
            for folder in sorted(Path("/").glob(pattern), reverse=True)
        ]
        folders += [*os.get_exec_path(), "/usr/sbin", str(self.prefix / "bin")]
        found = shutil.which(self.name, path=os.pathsep.join(folders))
        return Path(found) if found else None

    def path(self) -> Path:
        if found := self.find():
            return found
        raise NotInstalled(self.advice)

    @property
    def advice(self) -> str:
        ways = [f"`apt-get install {' '.join(self.debian)}`"] if self.debian else []
        ways += [f"`micromamba install -c conda-forge {self.conda}`"] if self.conda else []
        return f"{self.name} was not found: install it with {' or '.join(ways)}"


class Library(Program):
    """A file that is not run, so it lies only in its own folders."""

    def find(self) -> Path | None:
        return next(
            (path for folder in self.folders if (path := Path("/", folder, self.name)).exists()), None
        )


class CondaProgram(Program):
    """One of that name elsewhere may be another version, or another product: MariaDB has a `mysqld` too."""

    def find(self) -> Path | None:
        found = self.prefix / "bin" / self.name
        return found if found.exists() else None

    @property
    def advice(self) -> str:
        return f"{self.conda} was not found: put micromamba on PATH, and `make test` installs it"


PROGRAMS = {
    "postgres": Program(
        "postgres", ("postgresql",), "postgresql", folders=("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin")
    ),
    "newest_postgres": CondaProgram("postgres", conda="postgresql>=18"),
    "pgbouncer": Program("pgbouncer", ("pgbouncer",)),
    "mysql": CondaProgram("mysqld", conda="mysql-server=8.4"),
    "redis": Program("redis-server", ("redis-server",), "redis-server"),
    "mariadb": Program("mariadbd", ("mariadb-server-core", "mariadb-client-core")),
    "rabbitmq": CondaProgram("rabbitmq-server", conda="rabbitmq-server>=4"),
    "s3": Program("minio", conda="minio-server"),
    "sftp": Program("sshd", ("openssh-server",), "openssh"),
    "gpg": Program("gpg", ("gpg", "gpg-agent"), "gnupg"),
    "chromium": Program("chromium", ("chromium",)),
    "quartz": Library(
        "quartz2.jar", ("libquartz2-java", "default-jdk-headless"), folders=("usr/share/java",)
    ),
    "compose": Program("docker-compose", conda="docker-compose", folders=("usr/libexec/docker/cli-plugins",)),
}
