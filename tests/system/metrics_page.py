"""Reads a server's Prometheus metrics."""

import http.client
import re

from tests.support.programs import TIMEOUT


def scrape(server):
    connection = http.client.HTTPConnection(server.metrics_address, timeout=TIMEOUT)
    try:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()
    finally:
        connection.close()


def samples(server, name, **labels):
    """The values of the series called `name` that have these labels."""
    found = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", scrape(server), re.MULTILINE)
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    return [float(value) for have, value in found if all(pair in have for pair in wanted)]


def total(server, name, **labels):
    return sum(samples(server, name, **labels))
