"""Names that need redis-py, which a team on RabbitMQ may not have."""

from typing import TYPE_CHECKING

from bridge.core.lazy import lazy_names

if TYPE_CHECKING:
    from redis.credentials import UsernamePasswordCredentialProvider

__all__ = ["UsernamePasswordCredentialProvider"]

__getattr__ = lazy_names("redis", {"UsernamePasswordCredentialProvider": "credentials"})
