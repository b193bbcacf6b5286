import unittest
from decimal import Decimal
from pathlib import Path

from invoices.book import in_month, load

BOOK = load(Path(__file__).parent.parent / "book.json")


class BookTest(unittest.TestCase):
    def test_a_month_holds_only_its_own_invoices(self):
        self.assertEqual([invoice.number for invoice in in_month(BOOK, "2026-03")], ["2026-014", "2026-015"])

    def test_the_total_includes_the_card_fee(self):
        self.assertEqual(BOOK[0].total, Decimal("203.00"))
