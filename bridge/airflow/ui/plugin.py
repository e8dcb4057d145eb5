"""What Airflow finds through the entry point."""

from airflow.plugins_manager import AirflowPlugin


class BridgePlugin(AirflowPlugin):
    name = "fanout_bridge"
