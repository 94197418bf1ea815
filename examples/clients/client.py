"""Acquires on an estimate, waiting out any Retry-After, and settles the true total.

Usage: python client.py API_URL/v1/NAMESPACE ENTITY. It needs botocore, and the usual AWS credentials and region.
"""

import json
import os
import sys
import time
import urllib.error
import urllib.request
from typing import Any

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.session import get_session

SESSION = get_session()
# Of the two variables, botocore itself reads only AWS_DEFAULT_REGION.
REGION = os.environ.get("AWS_REGION") or SESSION.get_config_variable("region")
if not REGION:
    sys.exit("no AWS region: set AWS_REGION")
SESSION.set_config_variable("region", REGION)


def post(url: str, body: Any) -> Any:
    data = json.dumps(body).encode()
    while True:
        signed = AWSRequest("POST", url, {"Content-Type": "application/json"}, data)
        credentials = SESSION.get_credentials()
        if credentials is None:
            sys.exit("no AWS credentials")
        SigV4Auth(credentials, "execute-api", REGION).add_auth(signed)
        try:
            with urllib.request.urlopen(
                urllib.request.Request(url, data, dict(signed.headers.items()))
            ) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code != 429:
                sys.exit(f"{error.code}: {error.read().decode()}")
            # API Gateway's own 429 has no Retry-After.
            seconds = int(error.headers.get("Retry-After", "1"))
            print(f"waiting {seconds} s")
            time.sleep(seconds)


base, entity = sys.argv[1:]
decision = post(
    f"{base}/acquire",
    {"entity": entity, "resource": "chat", "consume": {"tokens": 500}},
)
# The work goes here. A degraded admission has no lease.
if "lease" in decision:
    post(f"{base}/settle", {"lease": decision["lease"], "consumed": {"tokens": 730}})
    print("settled")
