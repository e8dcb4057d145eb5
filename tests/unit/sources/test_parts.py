import gzip
import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bridge import Reject, SourceError, UsageError, files
from bridge.core.places import file_and_line
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from bridge.sources.parts import joining
from tests.unit.sources import reading
from tests.unit.sources.test_files import tarred, zipped


def write(**contents):
    for name, content in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def read(given, **options):
    """The source, and each row or reject with its file's name and its line."""
    source, found = open_source(given, ReadOptions(**options)), []
    for item in source.read():
        if isinstance(item, Reject):
            found.append((item.line, item.cells))
        else:
            found += zip(item.places.to_pylist(), item.to_list(), strict=True)
    placed = [(*file_and_line(source.files, place), row) for place, row in sorted(found, key=lambda f: f[0])]
    return source, [(Path(file).name, line, row) for file, line, row in placed]


def names(given):
    return [str(Path(name).relative_to(Path.cwd())) for name in read(given)[0].files[1:]]


def test_files_come_once_in_the_order_of_their_names_with_columns_in_any_order():
    write(
        **{
            "b.csv": "Y,x\n\nd,3\n",
            "a.csv.gz": gzip.compress(b"x,y\n1,b\n2,c"),
            "c.csv": "",
            "d.csv": "x,y\n",
        }
    )
    source, rows = read(files("b.csv", "d.csv", "c.csv", "a.csv.gz", "./b.csv"))
    assert rows == [
        ("a.csv.gz", 2, {"x": "1", "y": "b"}),
        ("a.csv.gz", 3, {"x": "2", "y": "c"}),
        ("b.csv", 3, {"x": "3", "y": "d"}),
    ]
    assert source.name.endswith("a.csv.gz and 3 more files")


def test_what_spark_leaves_beside_the_data_is_left_out():
    beside = ["_SUCCESS", "_committed_1", ".p.csv.crc", "p.csv.crc", "_temporary/0/p.csv"]
    write(**{f"out [1]/{name}": "n\n1\n" for name in ["p.csv", "_2.csv", *beside]})
    wanted = ["out [1]/_2.csv", "out [1]/p.csv"]
    assert names(files("out [1]")) == names(files("out [1]", glob="**")) == wanted
    assert (
        names(files(glob="out*/*"))
        == names(files(*Path("out [1]").glob("*.*"), "out [1]/_SUCCESS"))
        == wanted
    )


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (lambda: files(glob="*.tsv"), SourceError, r"no file matches '\*.tsv'"),
        (lambda: files("*.csv"), SourceError, r"\*.csv: no such file"),
        (lambda: files("a.csv", "gone.csv"), SourceError, "gone.csv: no such file"),
        (lambda: files("."), SourceError, "it holds the folder 'sub'"),
        (
            lambda: files("a.csv", "sub/more.csv"),
            SourceError,
            "more.csv: unlike .*a.csv, it lacks 'y' and has 'z'",
        ),
        (lambda: files("a.csv", "sub/semi.csv"), SourceError, "semi.csv: it has another delimiter than"),
        (lambda: files("a.csv", "sub/b.jsonl"), SourceError, "b.jsonl: it has another format than"),
        (lambda: files("a.csv", "open.csv", "z.csv"), SourceError, "open.csv, line 2: a quote opens here"),
        (lambda: files(["a.csv"]), UsageError, r"write files\(\*paths\)"),
        (files, UsageError, "name at least one"),
    ],
)
def test_a_refusal_names_its_cause(given, error, message):
    write(**{"a.csv": "x,y\n1,2\n", "open.csv": 'x,y\n1,"2\n', "z.csv": 'x,y\n1,2"\n'})
    write(**{"sub/more.csv": "x,z\n1,2\n", "sub/semi.csv": "x;y\n1;2\n", "sub/b.jsonl": "{}\n"})
    with pytest.raises(error, match=message):
        read(given())


def test_a_rejects_cells_follow_the_first_header_and_stay_unfit():
    write(**{"a.csv": "x,y,z\n1,2,3\n", "b.csv": "z,y,x\n3,2,1\n3,2,1\n6,5\n9,8,7,0\n3,2,1\n"})
    assert [row for _, line, row in read(files(glob="*.csv"))[1] if line in (4, 5)] == [
        ["", "5", "6", ""],
        ["7", "8", "9", "0"],
    ]


def test_parquet_types_are_widened_over_all_the_parts():
    pq.write_table(pa.table({"n": pa.array([1], pa.int8()), "s": [None]}), "a.parquet")
    pq.write_table(pa.table({"s": ["x"], "n": [2**40]}), "b.parquet")
    assert [row for *_, row in read(files("."))[1]] == [{"n": 1, "s": None}, {"n": 2**40, "s": "x"}]
    for unfit in (["1"], [0.1]):
        pq.write_table(pa.table({"s": ["x"], "n": [Decimal("0.1")]}), "b.parquet")
        pq.write_table(pa.table({"s": ["x"], "n": unfit}), "c.parquet")
        with pytest.raises(SourceError, match=r"\.parquet: column 'n' is .* import them apart"):
            read(files("."))


@pytest.mark.parametrize("header", ["n,text", ""])
def test_small_files_read_together_give_what_each_gives_alone(header, monkeypatch):
    pick, joined = random.Random(7), []
    original = joining.read_joined
    monkeypatch.setattr(joining, "read_joined", lambda run: joined.append(original(run)) or joined[-1])
    options = {} if header else {"header_line": 0}
    for _ in range(40):
        mark, end = pick.choice(["", "\ufeff"]), pick.choice(["\n", "\r\n"])
        for name in "abcd":
            cells = pick.choices(
                ["x", '"a\nb"', '"q,"""', "", 'x"y', "x,y", "x\n"],
                [30, 9, 9, 9, 1, 1, 3],
                k=pick.randrange(6),
            )
            lines = [
                *filter(None, [header]),
                "0,x",
                "0,x",
                *(f"{pick.randrange(999)},{cell}" for cell in cells),
            ]
            write(**{f"{name}.csv": mark + end.join(lines) + pick.choice(["", end, end * 2])})
        alone = [read(f"{name}.csv", **options) for name in "abcd"]
        source, rows = read(files("."), **options)
        assert rows == [row for _, some in alone for row in some]
        assert source.parts == [(each.name, each.digest, each.decisions) for each, _ in alone]
        assert source.warnings == [
            f"{each.name}: {warning}" for each, _ in alone for warning in each.warnings
        ]
    assert 10 < sum(map(bool, joined)) < len(joined)


PARTS = {"d/b.csv": b"y,x\n4,3\n", "a.csv.gz": gzip.compress(b"x,y\n1,2\n"), "d/_SUCCESS": b""}


@pytest.mark.parametrize(("name", "pack"), [("in.zip", zipped), ("in.tar", tarred)])
@pytest.mark.parametrize("small_bytes", [0, 2**19])
def test_the_files_of_an_archive_are_one_import(name, pack, small_bytes, monkeypatch):
    monkeypatch.setattr("bridge.sources.parts.fetching.SMALL_BYTES", small_bytes)
    rows = [("a.csv.gz", 2, {"x": "1", "y": "2"}), ("b.csv", 2, {"x": "3", "y": "4"})]
    write(**{name: pack(PARTS), f"notes-{name}": pack(PARTS | {"readme.txt": b"Hello"})})
    assert read(name)[1] == read(files(f"notes-{name}", glob="*.csv*"))[1] == rows
    assert read(files(f"notes-{name}", glob="**/b.csv"))[1] == rows[1:]
    with pytest.raises(SourceError, match=r"not all of one format; set glob"):
        read(f"notes-{name}")
    with pytest.raises(SourceError, match=r"none of its files matches '\*.tsv'; it holds 'a.csv.gz'"):
        read(files(name, glob="*.tsv"))


def test_a_glob_that_finds_archives_takes_all_their_files():
    write(**{f"out/{n}.zip": zipped({"a.csv": f"x\n{n}\n", "b.csv": f"x\n{n}0\n"}) for n in (1, 2)})
    assert [row["x"] for *_, row in read(files("out", glob="*.zip"))[1]] == ["1", "10", "2", "20"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (zipped({}), {}, "no file of data"),
        (zipped({"a.pdf": ""}), {}, "a.pdf"),
        (zipped({"a.zip": zipped({"a.csv": ""})}), {}, "another archive"),
        (zipped({"a.csv": "x\n1\n" * 99}).replace(b"\xab\xe0", b"\xab\xe1"), {}, "damaged"),
        (tarred(PARTS)[:1024], {}, "cut short"),
        (tarred(PARTS)[:515], {}, "cut short"),
        (zipped({f"{n}.csv": "x\n" * 30 for n in "ab"}), {"max_unpacked_bytes": 100}, "unpacked-bytes"),
        (
            zipped({f"{n}.csv.gz": gzip.compress(b"x\n" * 300) for n in "abc"}),
            {"max_unpacked_bytes": 1500},
            "unpacked-bytes",
        ),
    ],
    ids=range(8),
)
def test_a_bad_archive_is_refused(content, options, message):
    write(**{"in.zip": content})
    with pytest.raises(SourceError, match=message):
        read("in.zip", **options)


@pytest.mark.parametrize("rows", ["3,oak\n", "3,oak\n4,fir\n", "red,oak\n"])
@pytest.mark.parametrize("name", ["a.csv", "c.csv"])
def test_a_part_with_no_header_among_others_is_refused(rows, name):
    write(**{"b.csv": "id,name\n1,ash\n", name: rows})
    with pytest.raises(SourceError, match=rf"{name}.*(lacks the header|in all of the files or in none)"):
        read(files("."))


def test_each_small_part_loses_its_own_footer():
    footers = {"a": "Total,11\n", "b": "", "c": "TRAILER,2\n", "d": "\x1a", "e": ""}
    write(**{f"{name}.csv": f"shop,n\n{name},5\n{name},6\n{footer}" for name, footer in footers.items()})
    assert "".join(row["shop"] for *_, row in read(files("."))[1]) == "aabbccddee"


def test_partition_folders_are_columns():
    folders = ["day=2026-01-05/shop=a%2Fb", "day=2026-01-06/shop=__HIVE_DEFAULT_PARTITION__"]
    values = [{"day": "2026-01-05", "shop": "a/b"}, {"day": "2026-01-06", "shop": ""}]
    for folder in folders:
        write(
            **{f"env=prod/{folder}/p.csv": "id\n1\n", f"env=prod/{folder}/p.jsonl": '{"id": 1}\n{"day": 0}\n'}
        )
        pq.write_table(pa.table({"id": [1], "Shop": ["own"]}), f"env=prod/{folder}/p.parquet")
    source, rows = read(files("env=prod", glob="**/*.csv"))
    assert [row for *_, row in rows] == [{"id": "1"} | each for each in values]
    assert len({part.digest for part in source.parts}) == 2
    assert read(files(*Path().rglob("*.csv")))[1] == rows
    assert [row for *_, row in read(files("env=prod", glob="**/*.parquet"))[1]] == [
        {"id": 1, "Shop": "own", "day": date(2026, 1, day)} for day in (5, 6)
    ]
    assert [row for *_, row in read(files("env=prod", glob="**/*.jsonl"))[1]][1:3] == [
        {"day": 0, "shop": "a/b"},
        {"id": 1, "day": "2026-01-06", "shop": None},
    ]


def test_a_folder_in_the_named_path_is_a_column_only_for_a_table_that_has_it():
    write(**{"env=prod/day=5/p.csv": "id,n\n1,2\n3\n1,2\n"})
    plain, filled = (
        reading.read("env=prod/day=5/p.csv", table_columns=names) for names in ([], ["id", "day"])
    )
    assert (plain.rows[0], plain.places) == ({"id": "1", "n": "2"}, [2, 4])
    assert (filled.rows[0], filled.rejects[0].cells) == (
        {"id": "1", "n": "2", "day": "5"},
        ["3", "", "5", ""],
    )
