import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

from payments.fees import card_fee


@dataclass(frozen=True)
class Invoice:
    number: str
    customer: str
    issued: date
    amount: Decimal

    @property
    def total(self) -> Decimal:
        return self.amount + card_fee(self.amount)


def load(path: Path) -> list[Invoice]:
    return [
        Invoice(row["number"], row["customer"], date.fromisoformat(row["issued"]), Decimal(row["amount"]))
        for row in json.loads(path.read_text(encoding="utf-8"))
    ]


def in_month(invoices: list[Invoice], month: str) -> list[Invoice]:
    """`month` is written as 2026-03."""
    return [invoice for invoice in invoices if f"{invoice.issued:%Y-%m}" == month]
