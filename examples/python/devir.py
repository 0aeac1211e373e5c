"""Calls Devir's HTTP API with the standard library. It reads DEVIR_URL and DEVIR_TOKEN."""

import decimal
import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request
import uuid

URL = os.environ.get("DEVIR_URL", "http://127.0.0.1:8422").rstrip("/")
TOKEN = os.environ.get("DEVIR_TOKEN") or sys.exit("Set DEVIR_TOKEN to one from `devir token issue ID --data DIR`.")
if not URL.startswith(("http://", "https://")):
    sys.exit(f"DEVIR_URL is {URL}: set it to the HTTP address, such as http://127.0.0.1:8422.")


class Refused(Exception):
    """An error from Devir. Its code is stable."""

    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code


def call(path, body=None, tries=30):
    """GETs a path, or POSTs a body to it. Retries share one key, so nothing is done twice."""
    request = urllib.request.Request(
        f"{URL}/v1/{path}",
        data=None if body is None else json.dumps(body).encode(),
        headers={
            "Authorization": f"Bearer {TOKEN}",
            "Content-Type": "application/json",
            "Idempotency-Key": str(uuid.uuid4()),
        },
    )
    for _ in range(tries):
        try:
            with urllib.request.urlopen(request, timeout=40) as reply:
                return json.load(reply, parse_float=decimal.Decimal)
        except urllib.error.HTTPError as error:
            if error.code != 429 and error.code < 500:
                raise Refused(**json.load(error)["error"]) from None
            fault = error
        except (OSError, http.client.HTTPException) as error:
            fault = error
        print(f"{URL}: {fault}; trying again", file=sys.stderr)
        time.sleep(1)
    raise fault
