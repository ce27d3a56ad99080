"""Keeps models in memory, in step with their logs in a store."""

from hedgerow_service.host.host import Host

__all__ = ["Host"]
