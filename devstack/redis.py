"""Redis."""

from pathlib import Path

import redis

from devstack.process import HOST, port_is_open
from devstack.programs import PROGRAMS
from devstack.server import Server


class RedisServer(Server):
    """When not durable it saves nothing, so a restart empties it."""

    program = PROGRAMS["redis"]

    def command(self) -> list[str | Path]:
        saving = [] if self.durable else ["--save", ""]
        return [self.executable, "--bind", HOST, "--port", str(self.port), "--dir", self.data, *saving]

    def is_ready(self) -> bool:
        if not port_is_open(self.port):
            return False
        try:
            with self.client() as client:
                return bool(client.ping())
        except redis.ConnectionError:
            return False

    def url(self, database: int = 0) -> str:
        return f"redis://{HOST}:{self.port}/{database}"

    def client(self) -> redis.Redis:
        return redis.Redis(HOST, self.port)
