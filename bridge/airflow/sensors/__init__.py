"""Sensors for your own DAGs."""

from bridge._lazy import lazy_names

_HOMES = {
    "ExternalDagsSensor": "multi_dagrun",
    "ImportSensor": "imports",
    "MultiDagRunSensor": "multi_dagrun",
    "SourceSensor": "source",
}

__getattr__ = lazy_names(__name__, _HOMES)
