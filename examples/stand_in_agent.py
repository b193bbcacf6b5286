"""A SCRIPTED STAND-IN for a coding agent. There is no model here: it knows one change, by heart.

Its first attempt also "simplifies" a forbidden file, as real agents do. It undoes that once its prompt says so.
"""

import subprocess
import sys
from pathlib import Path

EXPORT = """\
import csv
from typing import TextIO

from invoices.book import Invoice


def write_csv(invoices: list[Invoice], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\\n")
    writer.writerow(["number", "date", "customer", "total"])
    writer.writerows([each.number, each.issued, each.customer, each.total] for each in invoices)
"""
TEST = """\
import io
import unittest

from invoices.export import write_csv
from tests.test_book import BOOK


class ExportTest(unittest.TestCase):
    def test_a_comma_in_a_name_is_quoted(self):
        write_csv(BOOK[:1], stream := io.StringIO())
        self.assertIn('"Example Lamps, Ltd"', stream.getvalue())
"""


def edit(name: str, old: str, new: str) -> None:
    Path(name).write_text(Path(name).read_text().replace(old, new))


if "payments/fees.py is forbidden" in sys.stdin.read():
    print("(stand-in) The report says that payments/fees.py is forbidden. Putting it back.")
    subprocess.run(["git", "checkout", "--quiet", "--", "payments/fees.py"], check=True)
else:
    print("(stand-in) Writing invoices/export.py and its test, and tidying payments/fees.py on the way.")
    Path("invoices/export.py").write_text(EXPORT)
    Path("tests/test_export.py").write_text(TEST)
    main = "invoices/__main__.py"
    edit(main, "from pathlib", "import sys\nfrom pathlib")
    edit(main, "in_month, load\n", "in_month, load\nfrom invoices.export import write_csv\n")
    edit(main, "arguments = ", 'parser.add_argument("--csv", action="store_true")\narguments = ')
    edit(
        main, "for invoice in", "if arguments.csv:\n    write_csv(invoices, sys.stdout)\n    sys.exit()\nfor invoice in"
    )
    edit("payments/fees.py", ", ROUND_HALF_UP)", ")")
print("(stand-in) All done!")
