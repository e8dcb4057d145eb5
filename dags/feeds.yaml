# daily_feeds.py loads <folder>/<name>/<day>.csv into each table. `options` are those of schedule_tasks.
feeds:
  - name: customers
    table: customers
    options: {mode: upsert, key: [id]}
  - name: payments
    table: payments
    options: {max_rejects: 1%}
