"""The client of Weir, a serverless rate limiter. Start with `Weir`."""

from ._client import AsyncWeir, Weir
from ._errors import Refused, Unavailable, WeirError
from ._lease import Lease, OnError
from ._listing import Listing, Page
from ._models import Alert, Balances, Block, Decision, Entity, Limit, Renewal, TopUp, Usage
from ._request import Also, Amount

__all__ = [
    "Alert",
    "Also",
    "Amount",
    "AsyncWeir",
    "Balances",
    "Block",
    "Decision",
    "Entity",
    "Lease",
    "Limit",
    "Listing",
    "OnError",
    "Page",
    "Refused",
    "Renewal",
    "TopUp",
    "Unavailable",
    "Usage",
    "Weir",
    "WeirError",
]
