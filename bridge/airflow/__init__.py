"""What talks to Airflow or runs inside it. Importing this package does not import Airflow."""
