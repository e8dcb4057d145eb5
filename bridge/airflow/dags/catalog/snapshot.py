"""The last good list, which is all that parsing reads. A stored format: see docs/how-to/catalog.md."""

import json
import os
import uuid
from datetime import UTC, datetime
from pathlib import Path

from bridge.airflow.dags.catalog.entries import Entry
from bridge.core.errors import ServiceError, UsageError
from bridge.core.redact import describe, redact
from bridge.sources.locations import is_sftp, open_filesystem

VERSION = 1


class DamagedSnapshot(ServiceError):
    """A refresh may replace it."""


class Snapshot:
    def __init__(self, dag_id: str) -> None:
        home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"))
        folder = os.environ.get("BRIDGE_CATALOG_URL") or str(home / "catalogs")
        self._url = f"{folder.rstrip('/')}/{dag_id}.json"
        self.place = redact(self._url)

    def read(self) -> list[Entry] | None:
        """None before the first refresh. Any doubt is an error, since a DAG must not be built in part."""
        try:
            files, path = open_filesystem(self._url, {})
            content = files.cat_file(path)
        except FileNotFoundError:
            return None
        except Exception as error:  # each file system has errors of its own
            raise ServiceError(f"the snapshot {self.place} cannot be read: {describe(error)}") from None
        try:
            stored = json.loads(content)
        except ValueError:
            stored = None
        match stored:
            case {"version": int(version)} if version > VERSION:
                raise UsageError(f"the snapshot {self.place} is from a newer fanout-bridge: upgrade this one")
            case {"version": 1, "entries": list(entries)} if all(isinstance(one, dict) for one in entries):
                return entries
        raise DamagedSnapshot(f"the snapshot {self.place} is damaged: run `fanout refresh` on the DAG's file")

    def publish(self, entries: list[Entry]) -> None:
        """A reader sees the old snapshot or the new one, whole."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        content = json.dumps({"version": VERSION, "refreshed_at": now, "entries": entries}, indent=1).encode()
        try:
            files, path = open_filesystem(self._url, {})
            if "file" in files.protocol:
                _replace(Path(path), content)
            elif is_sftp(self._url):
                draft = f"{path}.{uuid.uuid4().hex}.tmp"
                files.makedirs(path.rpartition("/")[0], exist_ok=True)
                files.pipe_file(draft, content)
                files.replace(draft, path)
            else:
                files.pipe_file(path, content)  # an object appears only once it is complete
        except Exception as error:
            raise ServiceError(f"the snapshot {self.place} cannot be written: {describe(error)}") from None


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not `tempfile`, whose files only their owner may read.
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
