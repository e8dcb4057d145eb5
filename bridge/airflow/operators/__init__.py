"""Operators for your own DAGs."""

from bridge._lazy import lazy_names

_HOMES = {
    "DagRunOrder": "multi_dagrun",
    "ImportOperator": "imports",
    "TriggerMultiDagRunOperator": "multi_dagrun",
}

__getattr__ = lazy_names(__name__, _HOMES)
