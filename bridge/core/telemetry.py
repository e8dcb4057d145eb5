"""Spans for OpenTelemetry and errors for Sentry. Neither is imported here unless the process has done so."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bridge.core.handler_errors import RetryLater
from bridge.core.interruptions import Blocked
from bridge.core.redact import redact, summarize

_FLUSH_SECONDS = 3

About = Mapping[str, str | int]  # "import_id", and perhaps "chunk", "attempt" and "line"
# Called with each failure, for a backend that has a way of its own to announce one.
failure_listeners: set[Callable[[BaseException, About], None]] = set()


def _is_tracing() -> bool:
    return "opentelemetry.trace" in sys.modules


@contextlib.contextmanager
def span(name: str, about: About, parent: Mapping[str, str] | None = None) -> Iterator[None]:
    """`parent` is from `trace_context`, in any process. Without it, the parent is the current span."""
    if not _is_tracing():
        yield
        return
    from opentelemetry import trace

    started = trace.get_tracer("bridge").start_as_current_span(
        name,
        context=None if parent is None else _propagator().extract(parent or _context_of(about)),
        attributes={f"bridge.{key}": value for key, value in about.items()},
        record_exception=False,  # its text may hold a password
        set_status_on_exception=False,
    )
    with started as current:
        try:
            yield
        except (RetryLater, Blocked):
            raise
        except BaseException as error:
            current.set_status(trace.StatusCode.ERROR, summarize(error))
            details = {
                "exception.type": type(error).__name__,
                "exception.message": redact(str(error)),
                "exception.stacktrace": redact("".join(traceback.format_exception(error))),
            }
            current.add_event("exception", details)
            raise


def trace_context() -> dict[str, str]:
    """Of the current span, in the W3C's form. It is empty if there is none."""
    carrier: dict[str, str] = {}
    if _is_tracing():
        _propagator().inject(carrier)
    return carrier


def _context_of(about: About) -> dict[str, str]:
    """Where the caller did not trace, the import's id still joins its attempts in one trace."""
    import_id = str(about["import_id"])
    return {"traceparent": f"00-{import_id}-{import_id[:16]}-01"}


def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


@contextlib.contextmanager
def reporting_failure(error: BaseException, about: About) -> Iterator[None]:
    """Log it inside the block, so that Sentry does not take the log's line for a second error."""
    for listener in failure_listeners:
        listener(error, about)
    sentry: Any = sys.modules.get("sentry_sdk")
    if not hasattr(sentry, "new_scope"):  # it came with version 2
        yield
        return
    with sentry.new_scope() as scope:
        for key, value in about.items():
            scope.set_tag(f"bridge.{key}", value)
        scope.add_event_processor(_for_sentry)
        sentry.capture_exception(error)
        yield


def _for_sentry(event: dict[str, Any], hint: dict[str, Any]) -> dict[str, Any] | None:
    if "log_record" in hint:
        return None
    for error in event.get("exception", {}).get("values", ()):
        error["value"] = redact(str(error.get("value")))
        for frame in error.get("stacktrace", {}).get("frames", ()):
            if str(frame.get("module")).startswith("bridge."):
                frame.pop("vars", None)  # they may hold a URL with its password
    return event


def flush(**_: object) -> None:
    """A forked process runs no `atexit` function, which is where both libraries send what they have left."""
    if _is_tracing():
        provider = sys.modules["opentelemetry.trace"].get_tracer_provider()
        if hasattr(provider, "force_flush"):
            provider.force_flush(_FLUSH_SECONDS * 1000)
    if "sentry_sdk" in sys.modules:
        sys.modules["sentry_sdk"].flush(_FLUSH_SECONDS)
