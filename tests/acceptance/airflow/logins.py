"""Airflow's simple auth manager, and two users with finer rights than its roles can give."""

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class AuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        if user.username == "no_logs" and access_entity == DagAccessEntity.TASK_LOGS:
            return False
        if user.username == "one_dag" and details and details.id != "launched":
            return False
        return super().is_authorized_dag(
            method=method, user=user, access_entity=access_entity, details=details
        )
