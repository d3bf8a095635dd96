# /// script
# dependencies = ["requests>=2,<3"]
# ///
"""A tool with a package, a host and a secret. From this folder, as an administrator:

python3 service.py &
echo example-token | qilbee secret set WEATHER_TOKEN
qilbee ship weather.py --allow-host 127.0.0.1:8470 --secret WEATHER_TOKEN
qilbee call weather '{"city": "Lisbon", "base_url": "http://127.0.0.1:8470"}'
"""

import os

import requests  # type: ignore  # it is installed for the tool, not for the linter


def weather(city: str, base_url: str) -> float:
    """Give the temperature in a city, in degrees Celsius."""
    response = requests.get(
        f"{base_url}/temperature",
        params={"city": city},
        headers={"Authorization": f"Bearer {os.environ['WEATHER_TOKEN']}"},
        timeout=5,
    )
    if response.status_code == 404:
        raise LookupError(f"the service does not know {city}")
    response.raise_for_status()
    return float(response.json()["celsius"])
