"""SQLite's statements."""

from collections.abc import Sequence

from bridge.tables.columns import Column
from bridge.warehouses.sql.statements import Compared, Statements
from bridge.warehouses.sqlite import spellings

_COLLATION = """
SELECT part.coll FROM pragma_index_list(?) i, pragma_index_xinfo(i.name) part
WHERE i."unique" AND part.key AND part.name = ? AND part.coll <> 'BINARY'
"""


class SQLiteStatements(Statements):
    for_update = ""  # there is only ever one writer

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def has_value(self, column: Column, text: str) -> str:
        if not spellings.has_spellings(column):
            return super().has_value(column, text)
        listed = ", ".join(map(self.literal, spellings.spellings(column.family, text)))
        return f"{self.cell(column.name)} IN ({listed})"

    def are_equal(self, column: Column, one: str, other: str) -> bool:
        """No pragma tells a column's collation, but a UNION goes by that of its first query."""
        nothing = f"SELECT {self.cell(column.name)} FROM {self.target} WHERE 1 = 0"
        both = f"{nothing} UNION SELECT {self.literal(one)} UNION SELECT {self.literal(other)}"
        return len(self.run(both).all()) == 1

    def has_key(self, key: dict[str, Column]) -> str:
        spellings.register(self.connection.connection.driver_connection)
        return " AND ".join(spellings.is_spelling_of(self.cell(c.name), c, cell) for cell, c in key.items())

    def differs(self, column: Column, pending: str) -> str:
        cell = self.cell(column.name)
        if spellings.has_spellings(column):
            return f"{_one_spelling(cell)} IS NOT {_one_spelling(pending)}"
        return f"{cell} IS NOT {pending} COLLATE BINARY"

    def computable(self, cell: str, column: Column) -> str:
        if column.family in ("integer", "decimal", "float", "boolean"):
            return f"CAST({cell} AS NUMERIC)"
        return cell

    def sortable(self, cell: str, column: Column) -> str:
        if column.family in ("time", "timestamp"):
            return _one_spelling(cell)
        if column.family == "decimal" and not column.as_float:  # a float would lose digits
            spellings.register(self.connection.connection.driver_connection)
            return f"bridge_sortable({cell})"
        return self.computable(cell, column)

    def known_spelling(self, name: str, key: dict[str, Column]) -> str:
        """The table's own spelling of the key cell `name`, if it has that key, and otherwise the cell."""
        known = f"SELECT {self.cell(key[name].name)} FROM {self.target} WHERE {self.has_key(key)}"
        return f"coalesce(({known}), {name})"

    def prepare_pending(self, name: str, key: dict[str, Column], others: Sequence[str]) -> None:
        """Gives each key one spelling: the table's, or else one of the source's."""
        for cell, column in key.items():
            if column.family == "decimal" and spellings.has_spellings(column):
                value = spellings.shortest(cell)
                chosen = f"SELECT {value} AS value, min({cell}) AS spelled FROM {name} GROUP BY 1"
                is_other = f"{value} = value AND {cell} <> spelled"
                self.run(f"UPDATE {name} SET {cell} = spelled FROM ({chosen}) WHERE {is_other}")
        whole = {f"{name}.{cell}": column for cell, column in key.items()}
        changes = [
            f"{cell} = {self.known_spelling(f'{name}.{cell}', whole)}"
            for cell, column in key.items()
            if spellings.has_spellings(column)
        ]
        if changes:
            same = " AND ".join(f"{self.cell(column.name)} = {cell}" for cell, column in whole.items())
            is_spelled_alike = f"EXISTS (SELECT 1 FROM {self.target} WHERE {same})"
            self.run(f"UPDATE {name} SET {', '.join(changes)} WHERE NOT {is_spelled_alike}")

    def exact(self, cell: str) -> str:
        return f"quote({cell})"

    def as_key(self, pending: str, column: Column) -> str:
        for (collation,) in self.ask(_COLLATION, self.table.name, column.name):
            return f"{pending} COLLATE {self.quote(collation)}"
        return pending

    def as_widened(self, cell: str, column: Column) -> str:
        if column.family == "timestamp":
            return f"CASE WHEN {cell} GLOB '????-??-??' THEN {cell} || ' 00:00:00' ELSE {cell} END"
        if column.family == "decimal" and not column.as_float:
            return f"CAST({cell} AS TEXT)"
        return cell

    def create_pending(self, name: str, line: str, columns: list[Column], compared: Compared) -> bool:
        # With no type, a column keeps each value just as it was bound, which for most is as text.
        names = ", ".join(f"{c.name} INTEGER" if c.family == "integer" else c.name for c in columns)
        self.run(f"CREATE TABLE {name} ({line} INTEGER PRIMARY KEY, {names})")
        return True


def _one_spelling(cell: str) -> str:
    return spellings.shortest(f"replace(replace(rtrim({cell}, 'Z'), '+00:00', ''), 'T', ' ')")
