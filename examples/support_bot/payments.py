"""The shop's payment service, which misbehaves on request. It runs in a process of its own and keeps its own count.

POST /refunds, /credits, /vouchers   pay. Only /refunds acts once on an Idempotency-Key.
POST /cancellations                  say whether a key has paid, and if not, refuse it from now on
POST /faults                         {"order_id", "faults"}: what happens to that order's next requests
POST /deliveries                     let the requests that were held up arrive
POST /payments                       every payment made
"""

import json
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REFUSALS = {"unavailable": 503, "rate_limited": 429, "forbidden": 403}
#: After each of these the caller hears nothing. The first two have paid, and the last pays on delivery.
SILENCES = ("lost_reply", "slow_reply", "lost_request", "held_up")
SLOW_SECONDS = 1.5


class Service:
    def __init__(self):
        self.payments, self.held, self.cancelled, self.paid = [], defaultdict(list), set(), {}
        self.faults = defaultdict(list)
        self.lock = threading.Lock()

    def handle(self, path, body, key):
        """A status and a body, or the name of a silence."""
        order = body.get("order_id")
        match path:
            case "faults":
                self.faults[order] = body["faults"]
            case "deliveries":
                for request in self.held.pop(order, []):
                    self.pay(*request)
            case "payments":
                return 200, [payment for payment in self.payments if order in (None, payment["order_id"])]
            case "cancellations":
                return self.cancel(key, self.next_fault(order))
            case "refunds" | "credits" | "vouchers":
                return self.receive((path, body, key), self.next_fault(order))
            case _:
                return 404, "There is no such route."
        return 200, None

    def next_fault(self, order):
        return self.faults[order].pop(0) if self.faults[order] else None

    def receive(self, request, fault):
        if fault in REFUSALS:
            return REFUSALS[fault], fault
        if fault == "held_up":
            self.held[request[1]["order_id"]].append(request)
        reply = None if fault in ("held_up", "lost_request") else self.pay(*request)
        return fault if fault in SILENCES else reply

    def pay(self, kind, body, key):
        if key in self.cancelled:
            return 403, "This request was cancelled."
        if not (kind == "refunds" and key and key in self.paid):
            self.paid[key] = {"id": f"P{len(self.payments) + 1}", "kind": kind, "key": key, **body}
            self.payments.append(self.paid[key])
        return 200, self.paid[key]

    def cancel(self, key, fault):
        if fault == "not_found":  # as from a replica that lags, and that can promise nothing
            return 404, "There is no such payment."
        if fault in REFUSALS:
            return REFUSALS[fault], fault
        if key not in self.paid:
            self.cancelled.add(key)
        return fault if fault in SILENCES else (200, self.paid.get(key))


class Handler(BaseHTTPRequestHandler):
    service = Service()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.service.lock:
            reply = self.service.handle(self.path.strip("/"), body, self.headers["Idempotency-Key"])
        if reply in SILENCES:
            time.sleep(SLOW_SECONDS if reply == "slow_reply" else 0)
            return
        data = json.dumps(reply[1]).encode()
        with suppress(ConnectionError):
            self.send_response(reply[0])
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def running():
    """Starts the service, and yields its URL."""
    with subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().decode().strip()


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()  # so that it ends with whatever started it
