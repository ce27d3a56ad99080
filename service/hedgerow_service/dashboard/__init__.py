"""What a server offers over HTTP: the web page, the data behind it, and `/metrics`."""

from hedgerow_service.dashboard.app import serving
from hedgerow_service.dashboard.scrape import Worker

__all__ = ["Worker", "serving"]
