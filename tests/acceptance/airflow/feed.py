"""A web server with a login, whose files a test sets."""

import base64
import http.server
import secrets
import threading

from devstack.process import HOST


class FeedServer(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__((HOST, 0), _Answer)
        self.login, self.password = "reader", secrets.token_hex(8)
        self.files = {}
        self.cut_short = set()
        self.asked = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Answer(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        feed, name = self.server, self.path.removeprefix("/feed/")
        feed.asked.append(self.path)
        login = base64.b64encode(f"{feed.login}:{feed.password}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            self.send_error(401)
        elif name not in feed.files:
            self.send_error(404)
        else:
            body = feed.files[name].encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body) + 100 * (name in feed.cut_short)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
