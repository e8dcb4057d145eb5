import gzip
import io

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bridge import files as several
from tests.sites import Site
from tests.unit.sources.reading import read


@pytest.fixture
def site(sqlite_url, tmp_path):
    with Site("local", tmp_path, database_url=sqlite_url, workers=1) as made:
        yield made


def test_files_in_a_bucket_load_and_a_missing_one_is_refused(site, s3_url):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"n": [3]}), parquet)
    files = fsspec.filesystem("s3", skip_instance_cache=True)
    for name, content in {
        "day [1].CSV.gz": gzip.compress(b"n\n1\n2\n"),
        "b.parquet": parquet.getvalue(),
    }.items():
        files.pipe_file(f"{s3_url}/{name}", content)
        assert site.fanout("run", f"{s3_url}/{name}", "--table", "t").stderr.count("Traceback") == 0
    assert site.numbers("t") == [1, 2, 3]
    assert "no such file" in site.fanout("run", f"{s3_url}/c.csv", "--table", "t", expect=2).stderr


@pytest.mark.parametrize("as_source", [str, several])
def test_a_long_lived_process_sees_a_file_as_it_is_now(s3_url, as_source):
    vendor = fsspec.filesystem("s3", skip_instance_cache=True)
    vendor.pipe_file(f"{s3_url}/a.csv", b"n\n")
    assert read(several(s3_url)).rows == []
    vendor.pipe_file(f"{s3_url}/a.csv", b"n\n1\n")
    assert read(as_source(f"{s3_url}/a.csv")).rows == [{"n": "1"}]
    read(several(s3_url))
    vendor.pipe_file(f"{s3_url}/b.csv", b"n\n2\n")
    assert read(as_source(f"{s3_url}/b.csv")).rows == [{"n": "2"}]
