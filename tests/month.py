"""Three vendors' files over some days, with what goes wrong in a month, and a model of their tables.

`orders` come by SFTP, a slice to a day, with a marker. `prices` are upserts from a bucket, with a checksum.
`events` are appends, a folder of parts to a day.
"""

import hashlib
import os
import random
from pathlib import Path

import s3fs

from tests.feeds import deliver

DAYS = int(os.environ.get("FEED_DAYS", "3"))
BROKEN = 'id,v\n1,"cut'
FEEDS = {
    "orders": {
        "files": "orders-{day:%Y%m%d}.csv",
        "marker": "{file}.done",
        "mode": "replace",
        "where": {"day": "{day}"},
        "if_changed": "replace",
    },
    "prices": {"files": "prices-{n}.csv", "checksum": "{file}.sha256", "mode": "upsert", "key": "id"},
    "events": {"files": "{n}/part-*.csv", "marker": "_SUCCESS"},
}
# The first three days have every kind.
ACCIDENTS = {
    "orders": ["corrected", "broken", "half", "late", "doubled", "none"],
    "prices": ["half", "broken", "doubled", "none"],
    "events": ["late", "broken", "doubled", "half", "none"],
}


def csv(rows):
    return "id,v\n" + "".join(f"{key},{value}\n" for key, value in rows)


class Month:
    """Each day has one accident for each vendor. What was late, cut or broken is put right the next day."""

    def __init__(self, folder, s3_server, bucket, seed=1):
        self.folder = Path(folder)
        self.bucket = bucket
        self.s3 = s3fs.S3FileSystem(
            key=s3_server.key, secret=s3_server.secret, endpoint_url=s3_server.endpoint
        )
        self.random = random.Random(seed)
        self.tables = {"orders": {}, "prices": {}, "events": {}}
        self._tomorrow = []
        for name in ("orders", "events"):
            (self.folder / name).mkdir()

    def pass_day(self, day):
        """Day `DAYS + 1` only puts things right."""
        mends, self._tomorrow = self._tomorrow, []
        if day <= DAYS:
            for name, accidents in ACCIDENTS.items():
                getattr(self, f"_{name}")(day, accidents[(day - 1) % len(accidents)])
        for mend in mends:
            mend()

    def is_archived(self):
        self.s3.invalidate_cache()
        on_disk = [*self.folder.glob("orders/*"), *self.folder.glob("events/[0-9]*/*")]
        return not (on_disk or self.s3.find(f"{self.bucket}/in"))

    def assert_tables_equal_the_model(self, site, prefix=""):
        for name, rows in self.tables.items():
            assert site.sql(f"SELECT id, v FROM {prefix}{name} ORDER BY id") == sorted(rows.items()), name
        days = site.sql(f"SELECT DISTINCT id / 100, CAST(day AS text) FROM {prefix}orders ORDER BY 1")
        assert days == [(day, f"2026-01-{day:02}") for day in range(1, DAYS + 1)]

    def _orders(self, day, accident):
        path = self.folder / f"orders/orders-202601{day:02}.csv"
        rows = [(day * 100 + n, f"o{day}") for n in range(4)]

        def send(text):
            deliver(path, text)
            deliver(f"{path}.done")

        self.tables["orders"] |= rows
        if accident == "half":
            deliver(path, csv(rows[:2]))
        elif accident != "late":
            wrong = {"broken": BROKEN, "corrected": csv([*rows, (day * 100 + 99, "wrong")])}
            send(wrong.get(accident, csv(rows)))
        if accident != "none":
            self._tomorrow.append(lambda: send(csv(rows)))

    def _prices(self, day, accident):
        url = f"{self.bucket}/in/prices-{day}.csv"
        rows = [(key, f"p{day}") for key in self.random.sample(range(8), 3)]

        def send(text, checksum_of=None):
            self.s3.pipe(f"{url}.sha256", hashlib.sha256((checksum_of or text).encode()).hexdigest().encode())
            self.s3.pipe(url, text.encode())

        self.tables["prices"] |= rows
        if accident == "half":
            send(csv(rows[:1]), checksum_of=csv(rows))
        else:
            send(BROKEN if accident == "broken" else csv(rows))
        if accident in ("half", "broken", "doubled"):
            self._tomorrow.append(lambda: send(csv(rows)))

    def _events(self, day, accident):
        rows = [(day * 100 + n, f"e{day}") for n in range(4)]

        def send(name, second_part, marker=True):
            deliver(self.folder / f"events/{name}/part-0.csv", csv(rows[:2]))
            deliver(self.folder / f"events/{name}/part-1.csv", second_part)
            if marker:
                deliver(self.folder / f"events/{name}/_SUCCESS")

        self.tables["events"] |= rows
        if accident == "half":
            send(day, csv(rows[2:3]), marker=False)
        elif accident != "late":
            send(day, BROKEN if accident == "broken" else csv(rows[2:]))
        if accident in ("half", "late", "broken", "doubled"):
            name = f"{day}-again" if accident == "doubled" else day
            self._tomorrow.append(lambda: send(name, csv(rows[2:])))
