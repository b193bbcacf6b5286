import argparse
from pathlib import Path

from invoices.book import in_month, load

parser = argparse.ArgumentParser(prog="invoices", description="List a month's invoices.")
parser.add_argument("month", help="such as 2026-03")
parser.add_argument("--book", type=Path, default=Path("book.json"))
arguments = parser.parse_args()
invoices = in_month(load(arguments.book), arguments.month)

for invoice in invoices:
    print(f"{invoice.number}  {invoice.issued}  {invoice.customer:<20} {invoice.total:>10}")
