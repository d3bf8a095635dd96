"""A tool with an effect. Its cases come from qilbee try --record."""

import json
import os
from datetime import UTC, datetime
from urllib.request import Request, urlopen

import qilbee


def submit(city: str, celsius: float, base_url: str) -> int:
    """File a reading of the temperature, and give the report's number."""
    reading = {"city": city, "celsius": celsius, "at": datetime.now(UTC).isoformat()}
    headers = {
        "Authorization": f"Bearer {os.environ['WEATHER_TOKEN']}",
        "Content-Type": "application/json",
        "Idempotency-Key": qilbee.invocation_id(),
    }
    with urlopen(Request(f"{base_url}/reports", json.dumps(reading).encode(), headers), timeout=5) as response:
        return int(json.load(response)["id"])
