"""dlt on its fastest documented path to PostgreSQL: Arrow batches, CSV files, loaded in parallel."""

import os
import sys
import tempfile

import dlt
import pyarrow as pa
import pyarrow.csv

os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DATA_WRITER__FILE_MAX_ITEMS": "250000",
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "NORMALIZE__WORKERS": "2",
    "DESTINATION__POSTGRES__CREDENTIALS__PASSWORD": "unused",  # dlt wants one though the server does not
}
TYPES = {
    "order_id": pa.int64(),
    "postcode": pa.string(),
    "order_date": pa.date32(),
    "quantity": pa.int32(),
    "amount": pa.decimal128(12, 2),
}


@dlt.resource(name="orders")
def batches(path):
    yield from pyarrow.csv.open_csv(
        path,
        read_options=pyarrow.csv.ReadOptions(block_size=8 * 2**20),
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=TYPES, strings_can_be_null=True),
    )


if __name__ == "__main__":
    path, url = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        pipeline = dlt.pipeline(
            "orders", folder, destination=dlt.destinations.postgres(url), dataset_name="dlt"
        )
        pipeline.run(batches(path), loader_file_format="csv")
