# The vendors of tests/month.py. A DagRun for each of their chunks would take too long.
defaults: {settle: 0, backend: local, workers: 1, retries: 20}
feeds:
  orders:
    conn_id: month_sftp
    source: orders
    archive: done
    files: "orders-{day:%Y%m%d}.csv"
    marker: "{file}.done"
    table: month_orders
    mode: replace
    where: {day: "{day}"}
    if_changed: replace
  prices:
    conn_id: month_s3
    source: s3://month/in
    archive: s3://month/done
    files: "prices-{n}.csv"
    checksum: "{file}.sha256"
    table: month_prices
    mode: upsert
    key: id
  events:
    conn_id: month_folder
    source: events
    archive: events/done
    files: "{n}/part-*.csv"
    marker: _SUCCESS
    table: month_events
  plain:
    conn_id: month_folder
    source: plain
    table: month_plain
    backend: null
