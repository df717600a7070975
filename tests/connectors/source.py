"""A paged source on loopback: twelve periods of 200 contracts, some of whose pages fail at first."""

import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

PERIODS = [f"2026-{month:02}" for month in range(1, 13)]
# By month and page, how many calls get a 503. From the lesson "Bağlayıcılar ve API Tüketimi" (academia.sh).
FAILURES = {(1, 6): 1, (2, 3): 2, (3, 0): 1, (4, 1): 1, (4, 6): 1, (5, 0): 2, (6, 2): 1, (6, 3): 1, (6, 5): 1}
FAILURES |= {(8, 3): 1, (10, 2): 1, (11, 1): 2, (11, 5): 1}


class Source(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.failures, self.rows = Counter(FAILURES), 200
        self.calls, self.times = [], []
        self.tamper = lambda period, page, reply, headers: None  # may change both, and return a status
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def most_calls_within(self, seconds):
        return max(sum(start <= at < start + seconds for at in self.times) for start in self.times)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        source, query = self.server, dict(parse_qsl(urlsplit(self.path).query))
        period, size = query["period"], int(query["size"])
        page = int(query.get("page") or query.get("after", "a+/&0").removeprefix("a+/&"))
        source.calls.append((period, page))
        source.times.append(time.monotonic())
        numbers = range(source.rows)[page * size : (page + 1) * size]
        more = (page + 1) * size < source.rows
        reply = {
            "items": [{"number": f"{period}-{n}", "title": "Lease", "end_date": "2031-03-04"} for n in numbers],
            "total": source.rows,
            "meta": {"next": f"a+/&{page + 1}" if more else None},
        }
        headers = {"Link": f'<?period={period}&size={size}&page={page + 1}>; rel="next"'} if more else {}
        status = source.tamper(period, page, reply, headers) or 200
        if source.failures[int(period[-2:]), page] > 0:
            source.failures[int(period[-2:]), page] -= 1
            status = 503
        body = json.dumps(reply).encode()
        try:
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass

    def log_message(self, *arguments):
        pass
