"""An outcome as a receipt holds it: gzipped lines of JSON, of which all but the first are rejects."""

import base64
import gzip
import io
import json

from bridge.core.outcome import Outcome, Progress
from bridge.core.report import Reject
from bridge.core.spool import RejectSpool


def pack(outcome: Outcome) -> bytes:
    head = {name: value for name, value in vars(outcome).items() if name != "rejects"}
    if outcome.result is not None:
        head["result"] = base64.b64encode(outcome.result).decode()
    packed = io.BytesIO()
    with gzip.open(packed, "wt", compresslevel=1) as lines:
        lines.write(json.dumps(head) + "\n")
        lines.writelines(json.dumps(vars(reject)) + "\n" for reject in outcome.rejects)
    return packed.getvalue()


def unpack(data: bytes) -> Outcome:
    rejects = RejectSpool()
    with gzip.open(io.BytesIO(data)) as lines:
        head = json.loads(next(lines))
        rejects.extend(Reject(**json.loads(line)) for line in lines)
    if head.get("progress"):
        head["progress"] = Progress(*head["progress"])
    if head["result"] is not None:
        head["result"] = base64.b64decode(head["result"])
    return Outcome(rejects, **head)
