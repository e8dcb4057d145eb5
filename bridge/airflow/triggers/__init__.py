"""What waits in the triggerer. Airflow stores a deferred task's class and arguments, so both must last."""
