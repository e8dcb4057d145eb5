"""When a trigger may fire."""

import asyncio
import time

# Airflow's scheduler fails a task that is woken before the executor has reported its deferral.
_SHORTEST_DEFERRAL_SECONDS = 10


async def outlast_the_executors_report(began: float) -> None:
    await asyncio.sleep(began + _SHORTEST_DEFERRAL_SECONDS - time.monotonic())
