"""Uses the folder SFTP_URL in each way that a catalog can, and writes the outcomes to results.json."""

import json
import os
from pathlib import Path

from bridge.airflow.dags.catalog import File
from bridge.airflow.dags.catalog.connections import bucket
from bridge.airflow.dags.catalog.copying import copy_folder
from bridge.airflow.dags.catalog.snapshot import Snapshot
from bridge.core.errors import BridgeError


def listing():
    return File(f"{os.environ['SFTP_URL']}/list.json").read()


def snapshot():
    for name in ("old", "new"):
        Snapshot("x").publish([{"name": name}])
    return Snapshot("x").read()


def backup():
    files, folder = bucket("vendor")
    return copy_folder(files, f"{folder}/archive", files, f"{folder}/copy/today")


def outcome(use):
    try:
        return use()
    except BridgeError as error:
        return str(error)


if __name__ == "__main__":
    results = {"unknown": [outcome(use) for use in (listing, snapshot, backup)]}
    Path(".ssh/known_hosts").write_text(Path(os.environ["KNOWN_HOSTS"]).read_text())
    results["known"] = [outcome(use) for use in (listing, snapshot, backup)]
    Path("results.json").write_text(json.dumps(results))
