"""Works out what each merchant is owed, and writes out/settlement.csv and out/batch.json."""

import csv
import json
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

owed = defaultdict(Decimal)
with open("data/payments.csv", newline="") as file:
    for payment in csv.DictReader(file):
        owed[payment["merchant"]] += Decimal(payment["amount"])

Path("out").mkdir(exist_ok=True)
with open("out/settlement.csv", "w", newline="") as file:
    csv.writer(file).writerows([("merchant", "total"), *sorted(owed.items())])

batch = {"payouts": [{"merchant": name, "amount": str(total)} for name, total in sorted(owed.items())]}
Path("out/batch.json").write_text(json.dumps(batch, indent=2) + "\n")
