"""Random imports and undos on a table with random triggers, policies, partitions and children.

After each command the table equals the model, or the command was refused and nothing changed. A table that
has only ordinary features may refuse nothing.
"""

import collections
import dataclasses
import random
import uuid
from decimal import Decimal
from pathlib import Path

import pydantic
import sqlalchemy as sa

from bridge import ImportFailed, UsageError
from tests.by_hand import ByHandSite

SEEN = collections.Counter()
ORDINARY = {
    "audit",
    "updated_at",
    "partitions",
    "tenants",
    "unlogged",
    "publication",
    "ignores case",
    "owned",
}
FEATURES = {
    "postgresql": [
        *("audit", "updated_at", "partitions", "tenants", "unlogged", "publication", "owned"),
        *("children", "ignores stale", "keeps sevens", "moves shops", "no delete policy"),
    ],
    "mysql": ["audit", "updated_at", "partitions", "ignores case", "children", "moves shops"],
    "sqlite": ["audit", "updated_at", "ignores case", "children", "ignores stale", "keeps sevens"],
}
LINEAGE = "_import_id varchar(32), _source text, _line bigint"
THEIRS = 99  # the id of another tenant's row
COMMANDS = 5  # to a sequence
TOO_MUCH = 9  # for the Pydantic model


class Checked(pydantic.BaseModel):
    op: str
    id: int
    shop: str
    v: Decimal = pydantic.Field(lt=TOO_MUCH)


@dataclasses.dataclass
class Command:
    rows: list  # of op, id, shop and v
    mode: str
    shop: str | None
    deletes: bool
    orders: bool
    rule: object
    validates: bool
    widens: bool

    def options(self, table):
        return {
            "table": table,
            "mode": self.mode,
            "where": self.shop and {"shop": self.shop},
            "delete_when": {"op": "D"} if self.deletes else None,
            "order_by": "v" if self.orders else None,
            "before_commit": self.rule,
            "transform": Checked if self.validates else None,
            "new_types": "widen" if self.widens else None,
        }

    def find_bad_rows(self, takes_fractions):
        bad = [row for row in self.rows if self.validates and row[3] >= TOO_MUCH]
        if takes_fractions or self.widens:
            return bad
        return bad + [row for row in self.rows if row[3] % 1 and row not in bad]

    def must_fail(self):
        """A mirror cannot tell the key of a row that its transform refused."""
        if self.mode == "mirror" and self.find_bad_rows(takes_fractions=True):
            return True
        return self.rule is failing


def passing(report, connection, rows):
    assert connection.scalar(sa.select(sa.func.count()).select_from(rows)) <= report.rows


def failing(report, connection, rows):
    raise ValueError("no")


def draw_command(draw):
    mode = draw.choice(["append", "replace", "upsert", "upsert", "mirror"])
    shop = draw.choice([None, "n", "s"]) if mode != "append" else None
    deletes, orders = (mode == "upsert" and draw.random() < 0.5 for _ in range(2))
    ids = draw.choices(range(1, 7), k=draw.randint(1, 4))
    validates, widens = draw.choice([(False, False), (False, False), (True, False), (False, True)])
    rows = []
    for id in ids:
        op, v = "U", draw.randint(1, TOO_MUCH)
        if deletes and draw.random() < 0.4:
            op = "D"
        elif draw.random() < (0.4 if widens else 0.1):
            v += Decimal("0.5")
        rows.append((op, id, shop or draw.choice("ns"), v))
    rule = draw.choice([None] * 6 + [passing, passing, failing])
    return Command(rows, mode, shop, deletes, orders, rule, validates, widens)


class Table:
    def __init__(self, site, features):
        self.site, self.features = site, features
        self.name = f"t_{uuid.uuid4().hex[:8]}"
        self.kind = site.database.engine.name
        self._create()
        self.site.sql(f"INSERT INTO {self.name} (id, shop, v) VALUES (1, 'n', 5), (2, 's', 7), (3, 'n', 3)")
        if "ignores case" in features:
            self.site.sql(f"UPDATE {self.name} SET shop = 'N' WHERE id = 3")
        if "children" in features:
            link = f"FOREIGN KEY (id) REFERENCES {self.name} (id) ON DELETE CASCADE"
            site.sql(f"CREATE TABLE {self.name}_child (id integer, {link})")
            if self.kind == "postgresql":  # or under a publication nobody could delete a parent
                site.sql(f"ALTER TABLE {self.name}_child REPLICA IDENTITY FULL")
        site.sql(f"CREATE TABLE {self.name}_audit (what varchar(9))")
        self._add_triggers()
        if self.kind == "postgresql":
            self._add_policies()

    def _create(self):
        features, collation, ending = self.features, "", ""
        if self.kind == "mysql":
            collation = "COLLATE utf8mb4_general_ci" if "ignores case" in features else "COLLATE utf8mb4_bin"
        elif "ignores case" in features:
            collation = "COLLATE NOCASE"
        if "partitions" in features:
            ending = "PARTITION BY HASH (id)" + " PARTITIONS 2" * (self.kind == "mysql")
        columns = f"id integer PRIMARY KEY, shop varchar(9) {collation}, v integer, touched integer DEFAULT 0"
        unlogged = "UNLOGGED" if "unlogged" in features else ""
        self.site.sql(f"CREATE {unlogged} TABLE {self.name} ({columns}, {LINEAGE}) {ending}")
        for n in range(2) if "partitions" in features and self.kind == "postgresql" else ():
            bounds = f"FOR VALUES WITH (MODULUS 2, REMAINDER {n})"
            self.site.sql(f"CREATE TABLE {self.name}_{n} PARTITION OF {self.name} {bounds}")

    def _add_triggers(self):
        skip = "SELECT RAISE(IGNORE) WHERE {}" if self.kind == "sqlite" else "IF {} THEN RETURN NULL; END IF"
        assign = "SET NEW.{}" if self.kind == "mysql" else "NEW.{}"
        touch = ("BEFORE UPDATE", assign.format("touched = OLD.touched + 1"))
        if self.kind == "sqlite":
            own_update = f"UPDATE {self.name} SET touched = OLD.touched + 1 WHERE id = NEW.id"
            touch = ("AFTER UPDATE OF v", own_update)
        audits = [
            (
                f"AFTER {what}{' OF v' * (what == 'UPDATE' and self.kind == 'sqlite')}",
                f"INSERT INTO {self.name}_audit VALUES ('{what}')",
            )
            for what in ("INSERT", "UPDATE", "DELETE")
        ]
        triggers = {
            "audit": audits,
            "updated_at": [touch],
            "ignores stale": [("BEFORE UPDATE", skip.format("NEW.v < OLD.v"))],
            "keeps sevens": [("BEFORE DELETE", skip.format("OLD.v = 7"))],
            "moves shops": [("BEFORE INSERT", assign.format("shop = replace(NEW.shop, 's', 'x')"))],
        }
        for when, body in (each for feature in self.features for each in triggers.get(feature, ())):
            name, action = f"g_{uuid.uuid4().hex[:8]}", f"BEGIN {body}; END"
            if self.kind == "postgresql":
                code = f"BEGIN {body}; RETURN coalesce(NEW, OLD); END"
                self.site.sql(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $${code}$$")
                action = f"EXECUTE FUNCTION {name}()"
            self.site.sql(f"CREATE TRIGGER {name} {when} ON {self.name} FOR EACH ROW {action}")

    def _add_policies(self):
        """The loading role may not read the children."""
        sql = self.site.sql
        sql(f"GRANT ALL ON {self.name}, {self.name}_audit TO PUBLIC; DROP PUBLICATION IF EXISTS everything")
        if "owned" in self.features:  # as widening needs
            role = sa.make_url(self.site.settings["database_url"]).username
            parts = ("", "_0", "_1") if "partitions" in self.features else ("",)
            sql("; ".join(f"ALTER TABLE {self.name}{part} OWNER TO {role}" for part in parts))
            sql(f"ALTER TABLE {self.name} FORCE ROW LEVEL SECURITY")
        if "publication" in self.features:
            sql("CREATE PUBLICATION everything FOR ALL TABLES")
        if "tenants" in self.features:
            sql(f"INSERT INTO {self.name} (id, shop, v) VALUES ({THEIRS}, 'n', 1)")
        if self.features & {"tenants", "no delete policy"}:
            sql(f"ALTER TABLE {self.name} ENABLE ROW LEVEL SECURITY")
            sql(f"CREATE POLICY mine ON {self.name} USING (id <> {THEIRS})")
        if "no delete policy" in self.features:
            sql(f"CREATE POLICY never ON {self.name} AS RESTRICTIVE FOR DELETE USING (false)")

    def whole(self):
        """On SQLite a widened number is text."""
        rows = self.site.sql(f"SELECT * FROM {self.name} ORDER BY id")
        return [(id, shop, Decimal(v), *others) for id, shop, v, *others in rows]

    def may_be_altered(self):
        return self.kind != "postgresql" or self.features & {"owned", "publication"} == {"owned"}

    def values(self):
        return {id: (shop, v) for id, shop, v, *_ in self.whole()}

    def takes_fractions(self):
        columns = sa.inspect(self.site.database.engine).get_columns(self.name)
        return not isinstance(next(each["type"] for each in columns if each["name"] == "v"), sa.Integer)

    def children(self):
        return (
            self.site.sql(f"SELECT * FROM {self.name}_child ORDER BY 1")
            if "children" in self.features
            else []
        )

    def audited(self):
        return collections.Counter(what for (what,) in self.site.sql(f"SELECT what FROM {self.name}_audit"))

    def outcomes(self, before, command, bad):
        """What the table may hold once the command has succeeded, and has rejected the `bad` rows."""
        after = dict(before)
        in_slice = {
            id for id, (shop, _) in before.items() if id != THEIRS and command.shop in (None, shop.lower())
        }
        if command.mode in ("replace", "mirror"):
            staying = {id for _, id, _, _ in command.rows} if command.mode == "mirror" else set()
            after = {id: row for id, row in before.items() if id not in in_slice - staying}
        rows = self._rows_in_play(before, command, bad)
        # PostgreSQL as a rule writes only the last row of a key, which a trigger can tell.
        orders = [rows, list({row[1]: row for row in rows}.values())]
        if command.mode == "mirror":
            changed = {id for _, id, shop, v in rows if before.get(id) != (shop, v)}
            orders = [[row for row in each if row[1] in changed] for each in orders]
        if command.mode in ("append", "replace"):
            orders = orders[:1]
        return [self._apply(dict(after), each, command, in_slice) for each in orders]

    def _rows_in_play(self, before, command, bad):
        by_key = collections.defaultdict(list)
        for row in (row for row in command.rows if row not in bad):
            op, id, _, v = row
            if command.orders:
                if all(v >= other[3] for other in by_key[id]) and v >= before.get(id, ("", 0))[1]:
                    by_key[id] = [row]
            elif op == "D" or any(other[0] == "D" for other in by_key[id]):
                by_key[id] = [row]
            else:
                by_key[id].append(row)
        return [row for rows in by_key.values() for row in rows]

    def _apply(self, table, rows, command, in_slice):
        for op, id, shop, v in rows:
            shop = shop.replace("s", "x") if "moves shops" in self.features else shop
            if op == "D":
                is_kept = "no delete policy" in self.features or (
                    "keeps sevens" in self.features and table.get(id, ("", 0))[1] == 7
                )
                if id in in_slice and not is_kept:
                    del table[id]
            elif id not in table or (
                command.mode in ("upsert", "mirror")
                and not ("ignores stale" in self.features and v < table[id][1])
            ):
                table[id] = shop, v
        return table


def draw_features(draw, kind):
    features = {
        feature for feature in FEATURES[kind] if draw.random() < (0.35 if feature in ORDINARY else 0.15)
    }
    if "partitions" in features:
        features -= {"unlogged", "children"} if kind == "mysql" else {"unlogged"}
    if "unlogged" in features:
        features -= {"children"}
    return features


def play_sequence(site, draw):
    table = Table(site, draw_features(draw, site.database.engine.name))
    undoable, told = [], [sorted(table.features)]
    for _ in range(COMMANDS):
        if "children" in table.features and table.values() and draw.random() < 0.3:
            site.sql(f"INSERT INTO {table.name}_child VALUES ({draw.choice(list(table.values()))})")
        before, children = table.whole(), table.children()
        try:
            if undoable and draw.random() < 0.35:
                told.append("undo")
                is_refused = _undo(table, undoable, force=draw.random() < 0.5)
            else:
                told.append(draw_command(draw))
                is_refused = _load(table, undoable, told[-1])
            assert table.children() == children
            assert not is_refused or table.whole() == before
        except BaseException as error:
            error.add_note("\n".join(map(str, [*told, before])))
            raise


def _load(table, undoable, command):
    """Whether it was refused."""
    before, whole, audited = table.values(), table.whole(), table.audited()
    took_fractions = table.takes_fractions()
    bad = command.find_bad_rows(took_fractions)
    Path("in.csv").write_text(
        "op,id,shop,v\n" + "".join(",".join(map(str, row)) + "\n" for row in command.rows)
    )
    options = {"lineage": True, "force": True, "max_rejects": "100%", "atomic": True, "new_columns": "ignore"}
    options["footer_rows"] = 0  # by chance, a last row may be the sum of those above it
    try:
        run = table.site.run("in.csv", **options, **command.options(table.name))
        report = run.wait()
    except (ImportFailed, UsageError) as refusal:
        if command.widens and not table.may_be_altered() and "cannot be widened" in str(refusal):
            SEEN["a widening was refused, for the table's owner or publication"] += 1
        elif not command.must_fail():
            assert not table.features <= ORDINARY
            _count(table, "import", "refused")
        return True
    _count(table, "import", "done")
    assert not command.must_fail()
    assert report.rows_rejected >= len(bad)
    is_widened = table.takes_fractions() and not took_fractions
    assert command.widens or not is_widened
    SEEN["a column was widened"] += is_widened
    SEEN["a Pydantic model checked the rows"] += command.validates
    assert report.rows == report.rows_done + report.rows_skipped + report.rows_rejected
    if report.rows_rejected == report.rows:
        assert table.values() == before
        return False
    assert table.values() in table.outcomes(before, command, bad)
    if "audit" in table.features:
        counts = {
            "INSERT": report.rows_inserted,
            "UPDATE": report.rows_updated,
            "DELETE": report.rows_deleted,
        }
        assert table.audited() - audited == +collections.Counter(counts)
    undoable.append((run, whole))
    return False


def _undo(table, undoable, force):
    run, whole = undoable[-1]
    try:
        run.undo(force=force)
    except UsageError as refusal:
        wants_force = "updated_at" in table.features and "--force" in str(refusal) and not force
        if table.features <= ORDINARY and not wants_force:
            raise
        _count(table, "undo", "asked for --force" if wants_force else "refused")
        return True
    _count(table, "undo", "done")
    undoable.pop()
    if force:  # a trigger may have changed `touched`, or the shop
        assert [(row[0], row[2], *row[4:]) for row in table.whole()] == [
            (row[0], row[2], *row[4:]) for row in whole
        ]
        if table.whole() != whole:
            undoable.clear()
    else:
        assert table.whole() == whole
    return False


def _count(table, command, fate):
    SEEN[f"{command} on {'an ordinary' if table.features <= ORDINARY else 'a hostile'} table: {fate}"] += 1


def play(url, sequences, seed):
    draw = random.Random(seed)
    with ByHandSite(Path.cwd(), url) as site:
        if site.database.is_postgresql:
            role = f"r_{uuid.uuid4().hex[:8]}"
            site.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'; GRANT CREATE ON SCHEMA public TO {role}")
            as_role = sa.make_url(url).set(username=role, password="secret")
            site.settings["database_url"] = as_role.render_as_string(hide_password=False)
        for _ in range(sequences):
            play_sequence(site, draw)
    return SEEN
