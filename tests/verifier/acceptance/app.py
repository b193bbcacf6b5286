"""A server for the tests of `serve`, `http` and `test`. It serves the current folder, and a few odd answers."""

import json
import os
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

saved = []


class App(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/crash":
            os._exit(7)
        elif self.path == "/error":
            print("the database is locked")
            time.sleep(0.2)
            self.answer(500, b"Sorry")
        elif self.path == "/endless":
            self.answer(200, b"")
            while True:
                self.wfile.write(b"x" * 2**20)
        elif self.path == "/drip":
            self.answer(200, b"")
            while True:
                self.wfile.write(b"x")
                time.sleep(0.05)
        elif self.path == "/slow":
            time.sleep(0.8)
            self.answer(200, b"Late news")
        elif self.path == "/saved":
            self.answer(200, f"{len(saved)} saved".encode())
        else:
            super().do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        time.sleep(0.2)
        saved.append(body)
        self.answer(201, json.dumps({"body": body, **self.headers}).encode())

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(body)


with open(f"{os.environ['OUT']}/server", "w") as note:
    note.write(str(os.getpid()))
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), App).serve_forever()
