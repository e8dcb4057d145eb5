"""Which operators a `MultiDagRunSensor` waits for."""

from typing import Any


def watched_by(sensor: Any, operator_class: type, sensor_class: type) -> list[Any]:
    """The nearest operators upstream, and any further up that nothing else waits for."""

    def nearest(task: Any) -> set[str]:
        found, seen, ahead = set(), set(), list(task.upstream_list)
        while ahead:
            upstream = ahead.pop()
            if _is_a(upstream, operator_class):
                found.add(upstream.task_id)
            elif upstream.task_id not in seen:
                seen.add(upstream.task_id)
                ahead += upstream.upstream_list
        return found

    dag = sensor.dag
    taken = {task_id for task in dag.tasks if _is_a(task, sensor_class) for task_id in nearest(task)}
    unwatched = {
        task.task_id
        for task in sensor.get_flat_relatives(upstream=True)
        if _is_a(task, operator_class) and task.task_id not in taken and not _waits_itself(task)
    }
    return [dag.get_task(task_id) for task_id in sorted(nearest(sensor) | unwatched)]


def _is_a(task: Any, kind: type) -> bool:
    """A mapped task stands in for its operator."""
    return issubclass(task.operator_class, kind)


def _waits_itself(task: Any) -> bool:
    return bool(getattr(task, "partial_kwargs", vars(task)).get("wait_for_completion"))
