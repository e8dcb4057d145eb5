from pathlib import Path

from tests.sites import Site


def test_each_kind_of_reject_is_mended_and_lands_with_its_first_meaning(sqlite_url, tmp_path):
    Path("in.csv").write_text(
        "sku;qty;price;day\na;1;12,5;31.01.2026\n"
        "=A1;0;1.234;01.02.2026\n007;x;-5;02.03.2026\nshort;3\na;4;1;04.05.2026\n"
    )
    with Site("local", tmp_path, database_url=sqlite_url, workers=1) as site:
        table = site.new_table("sku text PRIMARY KEY, qty int CHECK (qty > 0), price numeric(9,2), day date")
        report = site.schedule("in.csv", table=table, max_rejects=4).wait()
        site.import_mended(report.id, {'"0"': '"2"', '"x"': '"3"', "<missing field>": "", '"a"': '"b"'})
        assert site.sql(f"SELECT * FROM {table} ORDER BY sku") == [
            ("007", 3, -5, "2026-03-02"),
            ("=A1", 2, 1234, "2026-02-01"),
            ("a", 1, 12.5, "2026-01-31"),
            ("b", 4, 1, "2026-05-04"),
            ("short", 3, None, None),
        ]


def test_mended_rejects_are_upserted_and_read_as_the_rest_were(sqlite_url, tmp_path):
    Path("in.csv").write_text("sku,qty,price,note\na,x,1.239,-\nb,2,2.0,NA\n")
    with Site("local", tmp_path, database_url=sqlite_url, workers=1) as site:
        table = site.new_table("sku text UNIQUE, qty int, price numeric(9,2), note text")
        site.sql(f"INSERT INTO {table} VALUES ('a', 0, 0, 'old')")
        options = {"mode": "upsert", "key": ["sku"], "nulls": ["-", "NA"], "allow_lossy": True}
        report = site.schedule("in.csv", table=table, max_rejects=1, **options).wait()
        assert "will overwrite" in site.import_mended(report.id, {'"x"': '"1"'})
        assert site.sql(f"SELECT * FROM {table} ORDER BY sku") == [("a", 1, 1.24, None), ("b", 2, 2, None)]


def test_mended_rejects_of_a_replace_join_their_slice(sqlite_url, tmp_path):
    Path("in.csv").write_text("n\n1\nx\n")
    with Site("local", tmp_path, database_url=sqlite_url, workers=1) as site:
        table = site.new_table("shop text, n int")
        options = {"mode": "replace", "where": {"shop": "north end"}}
        report = site.schedule("in.csv", table=table, max_rejects=1, **options).wait()
        site.import_mended(report.id, {'"x"': '"2"'})
        assert site.sql(f"SELECT * FROM {table} ORDER BY n") == [("north end", 1), ("north end", 2)]
