import re
import shutil
from pathlib import Path

import fsspec
import pytest

from bridge import SourceError, files
from tests import handlers
from tests.sites import failure_of, numbers_file


def parts(*numbers):
    Path("out").mkdir(exist_ok=True)
    return [numbers_file(3, f"out/part-{number}.csv", start=number * 3) for number in numbers]


@pytest.fixture
def load(local):
    return lambda source, **options: local.schedule(source, 2, table="t", **options).wait()


def test_a_folder_that_comes_again_with_one_more_part(local_on_each_database):
    site = local_on_each_database
    parts(0, 1)
    first = site.schedule(files("out"), table="t").wait()
    assert site.schedule(files(*parts(1, 0)), table="t").wait().id == first.id
    parts(2)
    grown = site.schedule(files("out"), table="t").wait()
    assert (grown.rows_done, grown.rows_skipped) == (3, 6)
    numbers_file(3, "out/a part that sorts first.csv", start=9)
    with pytest.raises(SourceError, match=f"in 3 files, repeats import {grown.id}") as refusal:
        site.schedule(files("out"), table="t")
    site.schedule(re.search(r"only the rest \((.*?)\)", str(refusal.value))[1], table="t").wait()
    for again in (files("out"), *parts(0)):
        with pytest.raises(SourceError, match="would be doubled"):
            site.schedule(again, table="t")
    assert site.numbers("t") == list(range(12))


def test_a_part_that_was_loaded_alone_is_known_under_any_name_and_options(local, load):
    _, alone = parts(0, 1)
    load(shutil.copy(alone, "early.csv"))
    assert load(files(glob="early*")).already_loaded
    with pytest.raises(SourceError, match=r"part-1\.csv repeats import"):
        load(files("out"), nulls=["NA"])
    local.sql("DELETE FROM t")
    load(files("out"))
    assert local.numbers("t") == list(range(6))


def test_a_corrected_part_is_not_advised_on_top_of_its_first_version(local, load):
    load(files(*parts(0, 1)))
    numbers_file(3, "out/part-1.csv", start=4)
    with pytest.raises(SourceError, match="would be doubled; empty the table"):
        load(files("out"))
    load(files("out"), mode="replace")
    assert local.numbers("t") == [0, 1, 2, 4, 5, 6]


def test_a_copy_among_the_parts_is_refused(load):
    shutil.copy(parts(0)[0], "out/part-0 (1).csv")
    with pytest.raises(SourceError, match="is a copy of"):
        load(files("out"))
    assert load(files("out"), force=True).rows_done == 6


def test_a_bad_part_lands_nothing_and_its_import_cannot_double_a_part_loaded_since(local, load):
    local.sql("CREATE TABLE t (n bigint)")
    (good,) = parts(0)
    Path("out/part-1.csv").write_text("n\n3\nx\n")
    run = local.schedule(files("out"), 2, table="t")
    assert f"line 3 of {Path.cwd()}/out/part-1.csv: column 'n'" in failure_of(run).error
    assert local.numbers("t") == []
    load(good)
    assert "took its place" in local.fanout("resume", run.id, "--max-rejects", 1, expect=2).stderr


def test_forcing_one_part_leaves_the_others_of_a_half_done_import_known(local):
    job = local.recording(fault="raise", at=[2])
    first, second = parts(0, 1)
    run = local.schedule(files("out"), 2, handler=handlers.record, params=job.params, retries=0)
    failure_of(run)
    job.mend()
    job.start(first, force=True).wait()
    with pytest.raises(SourceError, match=f"import {run.id}, which is unfinished"):
        job.start(second)


def test_rejects_name_their_file_and_load_once_mended_as_advised(local):
    local.sql("CREATE TABLE t (n bigint, shop text)")
    Path("a.csv").write_text("count\n1\n")
    Path("b.csv").write_text("count\n2\nx\n")
    shaping = ["--rename", "count=n", "--set", "shop=north"]
    report = local.fanout("run", "b.csv", "a.csv", "--table", "t", "--max-rejects", 1, *shaping, "--json")
    assert f"line 3 of {Path.cwd()}/b.csv: " in local.fanout("rejects", report["id"]).stdout
    local.import_mended(report["id"], {'"x"': '"3"'})
    assert '/b.csv:3"' in Path("bad rows.csv").read_text()
    assert local.sql("SELECT * FROM t ORDER BY n") == [(n, "north") for n in (1, 2, 3)]


def test_parts_in_a_bucket(local, load, s3_url):
    bucket = fsspec.filesystem("s3", skip_instance_cache=True)
    bucket.pipe({f"{s3_url}/out [1]/{path.name}": path.read_bytes() for path in parts(*range(20))})
    bucket.pipe({f"{s3_url}/out [1]/{name}": b"x" for name in ("_SUCCESS", "_temporary/0/part-0.csv")})
    report = load(files(f"{s3_url}/out [1]"))
    assert (report.source, report.decisions["files"]) == (
        f"{s3_url}/out [1]/part-0.csv and 19 more files",
        20,
    )
    assert load(files(glob=f"{s3_url}/out*/part-*.csv")).already_loaded
    assert local.numbers("t") == list(range(60))
    bucket.pipe(f"{s3_url}/out [1]/part-00.csv", b"n\n60\n")
    with pytest.raises(SourceError, match=r"only the rest \(s3://.*/part-00\.csv\)"):
        load(files(f"{s3_url}/out [1]/"))
    with pytest.raises(SourceError, match="no file matches"):
        load(files(glob=f"{s3_url}/*.tsv"))
