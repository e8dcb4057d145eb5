"""An outcome as a receipt holds it: gzipped lines of JSON, of which all but the first are rejects."""

import base64
import gzip
import io
import json

from bridge.core.outcome import Outcome, Progress
from bridge.core.report import Reject
from bridge.core.spool import RejectSpool


def pack(outcome: Outcome) -> bytes:
    result = None if outcome.result is None else base64.b64encode(outcome.result).decode()
    head = {name: value for name, value in vars(outcome).items() if name != "rejects"}
    packed = io.BytesIO()
    with gzip.open(packed, "wt", compresslevel=1) as lines:
        lines.write(json.dumps(head | {"result": result}) + "\n")
        lines.writelines(json.dumps(vars(reject)) + "\n" for reject in outcome.rejects)
    return packed.getvalue()


def unpack(data: bytes) -> Outcome:
    rejects = RejectSpool()
    with gzip.open(io.BytesIO(data)) as lines:
        head = json.loads(next(lines))
        rejects.extend(Reject(**json.loads(line)) for line in lines)
    if head.get("progress"):
        head["progress"] = Progress(*head["progress"])
    result = head.pop("result")
    return Outcome(rejects, result=None if result is None else base64.b64decode(result), **head)
