"""Describes this package to Airflow as a provider. Every Airflow process imports this module."""

from typing import Any

CONN_TYPE = "fanout_bridge"
CONN_ID = "fanout_bridge_default"
NAME = "fanout-bridge"


def provider_info() -> dict[str, Any]:
    def modules(*names: str) -> list[dict[str, Any]]:
        return [{"integration-name": NAME, "python-modules": [f"bridge.airflow.{name}" for name in names]}]

    def field(label: str, **schema: Any) -> dict[str, Any]:
        return {"label": label, "schema": {"type": ["string", "null"], **schema}}

    return {
        "package-name": NAME,
        "name": NAME,
        "description": "Cut a file into chunks and load each exactly once.",
        "operators": modules("operators.imports", "operators.multi_dagrun"),
        "sensors": modules("sensors.imports", "sensors.multi_dagrun", "sensors.source"),
        "extra-links": ["bridge.airflow.links.ImportLink"],
        "hooks": modules("hook"),
        "connection-types": [
            {
                "connection-type": CONN_TYPE,
                "hook-class-name": "bridge.airflow.hook.BridgeHook",
                "hook-name": NAME,
                "ui-field-behaviour": {"relabeling": {"host": "Database host", "schema": "Database"}},
                "conn-fields": {
                    "dialect": field("Kind of database", enum=["postgresql", "mariadb", "mysql", "sqlite"]),
                    "ledger_schema": field("Schema of the ledger"),
                    "broker_url": field("Celery broker's URL, without its password"),
                    "broker_password": field("Celery broker's password", format="password"),
                    "store_url": field("Folder or bucket for staged chunks"),
                },
            }
        ],
    }
