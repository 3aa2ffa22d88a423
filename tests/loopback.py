"""A JSON server on loopback, and a stand-in for Qdrant's REST interface to put behind it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic_core import to_json
from qdrant_client import QdrantClient, models


@contextmanager
def serving(respond):
    """`respond(method, path, body)` gives a status, a reply and perhaps headers. Yields the URL."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
            status, reply, *headers = respond(self.command, self.path.partition("?")[0], body)
            self.send_response(status)
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(to_json(reply))

        do_GET = do_PUT = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class QdrantStandIn:
    """qdrant-client's local mode behind Qdrant's routes. It shows what is sent, not what a real server does with it."""

    def __init__(self):
        self.local, self.lock = QdrantClient(":memory:"), threading.Lock()
        self.created, self.indexed, self.touched = {}, {}, set()
        #: Statuses for the next requests.
        self.failures, self.failure_headers = [], {}
        #: As a server older than 1.19 would.
        self.ignores_idf_corpus = False

    @property
    def names(self):
        return {one.name for one in self.local.get_collections().collections}

    def __call__(self, method, path, body):
        name, _, route = path.removeprefix("/collections").lstrip("/").partition("/")
        with self.lock:
            if self.failures:
                return self.failures.pop(0), {"status": {"error": "out of order"}}, self.failure_headers
            self.touched |= {name} - {""}
            return 200, {"result": self._result(method, name, route, body) if name else self.local.get_collections()}

    def _result(self, method, name, route, body):
        local, done = self.local, {"status": "completed"}
        match method, route:
            case "GET", "exists":
                return {"exists": local.collection_exists(name)}
            case "PUT", "":
                self.created[name], asked = body, models.CreateCollection(**body)
                return local.create_collection(name, asked.vectors, asked.sparse_vectors)
            case "DELETE", "":
                return local.delete_collection(name)
            case "PUT", "index":
                self.indexed[body["field_name"]] = body["field_schema"]
                return done
            case "PUT", "points":
                return local.upsert(name, models.PointsList(**body).points)
            case "POST", "points":
                return local.retrieve(name, body["ids"])
            case "POST", "points/delete":
                return local.delete(name, models.FilterSelector(**body))
            case "POST", "points/count":
                return local.count(name, models.Filter(**body["filter"]))
            case "POST", "points/query":
                asked = models.QueryRequest(**body)
                params = None if self.ignores_idf_corpus or not asked.params.idf else asked.params
                options = {"using": asked.using, "limit": asked.limit, "search_params": params}
                return local.query_points(name, asked.query, query_filter=asked.filter, **options)
        raise NotImplementedError(f"{method} {route}")
