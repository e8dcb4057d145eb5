"""Files rebuilt after public bug reports, into their typed table and into a new one."""

import json
import re
from decimal import Decimal

from bridge.core.errors import SourceError
from tests.unit.sources.reading import read

# What each file's message advises.
REMEDIES = {
    "error_cells.xlsx": {"nulls": ["#N/A", "#REF!"]},
    "tsv_quote_swallow.tsv": {"quote": "none"},
    "mysql_outfile.csv": {"escape": "backslash"},
    "pg_copy_text.tsv": {"escape": "backslash"},
    "backslash_quote.csv": {"escape": "backslash"},
    "salesforce_footer.csv": {"footer_rows": 5},
    "ctrl_a.csv": {"delimiter": "ctrl-a"},
    "tab_txt.txt": {"format": "csv"},
}


def message(path):
    try:
        return " ".join(read(path).warnings)
    except SourceError as error:
        return str(error).removeprefix(str(path))


def comparable(rows):
    def cell(value):
        return Decimal(str(value)) if re.fullmatch(r"-?[\d.]+", str(value)) else value and str(value)

    return sorted((list(map(cell, row)) for row in rows), key=lambda row: str(row[:2]))


def test_each_gives_its_rows_or_a_message_whose_option_does(shared_data, postgres):
    cases = json.loads((shared_data / "odd/cases.json").read_text())
    assert {case["file"] for case in cases} > REMEDIES.keys()
    for case in cases:
        path, remedy = shared_data / "odd" / case["file"], REMEDIES.get(case["file"], {})
        if remedy:
            said = message(path)
            assert re.search(case["or_a_message_matching"], said), said
            assert all(option in said for option in remedy), said
        postgres.run("DROP TABLE IF EXISTS t, fresh", case["table"])
        for table in ("t", "fresh"):
            assert postgres.load(path, table, **case["options"], **remedy) == {}, path.name
            assert comparable(postgres.rows(table)) == comparable(case["rows"]), path.name
