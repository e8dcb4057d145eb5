import csv
import json

from tests.unit.sources.reading import read, refusal


def test_real_files_give_the_rows_that_python_reads(shared_data):
    expected = json.loads((shared_data / "real/expected.json").read_text())
    assert expected
    for name, facts in expected.items():
        result = read(shared_data / "real" / name, encoding=facts.get("encoding", "utf-8"))
        assert (len(result.rows), result.rejects) == (facts["rows"], []), name
        assert len(result.warnings) == name.startswith("Wahlkreise"), name
        with (shared_data / "real" / name).open(encoding=facts.get("encoding", "utf-8"), newline="") as file:
            rows = list(csv.reader(file, delimiter=result.source.decisions["delimiter"]))[-facts["rows"] :]
        width = len(result.source.columns)
        assert [list(row.values()) for row in result.rows] == [row[:width] for row in rows], name


def test_a_file_with_comments_and_leading_zeros_needs_only_its_encoding(shared_data):
    path = shared_data / "real/Wahlkreise_BTW17.csv"
    assert "line 1: byte 0xC4" in refusal(path)
    result = read(path, encoding="cp1252")
    assert (result.rows[0]["Wahlkreis-Nr"], result.places[0]) == ("001", 9)


def test_csv_spectrum_gives_its_published_rows(shared_data, each_path):
    paths = sorted(shared_data.glob("csv-spectrum/csvs/*.csv"))
    assert paths
    for path in paths:
        result = read(path)
        published = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_bytes())
        assert (result.rows, result.warnings) == (published, []), path.name
