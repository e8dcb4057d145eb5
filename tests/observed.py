"""A team's own module: it sets up OpenTelemetry and Sentry, and has the functions that fail.

What the two SDKs would send, and what Celery's `task_failure` hears, become lines of JSON in `seen`.
"""

import json
from pathlib import Path

import sentry_sdk
from celery.signals import task_failure
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


def _note(by, **details):
    with Path("seen").open("a") as file:
        file.write(json.dumps({"by": by, **details}) + "\n")


class _Exporter(InMemorySpanExporter):
    def export(self, spans):
        for span in spans:
            _note("span", **json.loads(span.to_json()))
        return super().export(spans)


class _Transport(sentry_sdk.Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            _note("sentry", tags=event.get("tags"), error=event["exception"]["values"][-1]["value"])


@task_failure.connect
def _on_task_failure(sender, exception, kwargs, einfo, **_):
    _note("celery", task=sender.name, error=type(exception).__name__, about=kwargs)


provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(_Exporter(), schedule_delay_millis=600_000))
trace.set_tracer_provider(provider)
sentry_sdk.init(transport=_Transport(), auto_enabling_integrations=False)


async def send(n):
    with trace.get_tracer("team").start_as_current_span(
        "call", record_exception=False, set_status_on_exception=False
    ):
        if n == 1:
            raise OSError("https://me:" + "hunter2" + "@api refused")


async def send_all(rows):
    for n in rows:
        await send(n)
