"""A stand-in for the bank, which notes each payout in out/paid.log: python3 bank.py PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Bank(BaseHTTPRequestHandler):
    def do_POST(self):
        batch = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with open("out/paid.log", "a") as log:
            log.writelines(f"{each['amount']} {batch['currency']} to {each['merchant']}\n" for each in batch["payouts"])
        self.send_response(201)
        self.end_headers()


HTTPServer(("127.0.0.1", int(sys.argv[1])), Bank).serve_forever()
