"""The Airflow plugin: launch forms, and a page that shows imports."""
