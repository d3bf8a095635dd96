import csv
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from enum import Enum
from pathlib import Path

CENT = Decimal("0.01")


class Terms(Enum):
    ON_RECEIPT = "on_receipt"
    NET_30 = "net_30"


@dataclass
class Customer:
    name: str
    terms: Terms = Terms.NET_30


@dataclass
class Invoice:
    customer: str
    due: date
    tax: Decimal
    total: Decimal


def invoice(customer: Customer, items: Path, issued: date, tax_rate: Decimal = Decimal(0)) -> Invoice:
    """Total a CSV file that has the columns quantity and price, and say when payment is due."""
    with items.open(newline="") as file:
        subtotal = sum((int(row["quantity"]) * Decimal(row["price"]) for row in csv.DictReader(file)), Decimal(0))
    tax = (subtotal * tax_rate).quantize(CENT, ROUND_HALF_UP)
    due = issued + timedelta(days=30 if customer.terms is Terms.NET_30 else 0)
    return Invoice(customer.name, due, tax, subtotal + tax)
