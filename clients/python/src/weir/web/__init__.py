"""Weir in front of a web app. The wrappers are in `asgi`, `fastapi`, `wsgi` and `aws_lambda`."""

from weir.web._address import client_address
from weir.web._request import Request

__all__ = ["Request", "client_address"]
