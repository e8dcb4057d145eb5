"""Converts Airflow DAG files to DolphinScheduler workflows.

Converted files import `sdk` and `portable`; the rest is not public. The converter and `sdk` judge
with the same modules (`arguments`, `cron`, `macros`, `reading`), so the report and the run agree.
"""
