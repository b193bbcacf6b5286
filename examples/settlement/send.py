"""Sends the batch to the bank: python3 send.py PORT"""

import sys
from http.client import HTTPConnection
from pathlib import Path

bank = HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=30)
bank.request("POST", "/batches", Path("out/batch.json").read_bytes(), {"Content-Type": "application/json"})
if (status := bank.getresponse().status) != 201:
    sys.exit(f"the bank answered {status}")
