"""A very small shop: python3 server.py PORT"""

import json
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

HERE = Path(__file__).parent
ITEMS = json.loads((HERE / "items.json").read_text())


class Shop(SimpleHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/api/items":
            self.send_json(ITEMS)
        else:
            super().do_GET()

    def send_json(self, value):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), partial(Shop, directory=HERE / "public")).serve_forever()
