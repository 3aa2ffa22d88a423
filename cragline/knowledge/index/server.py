"""The index as a collection on a Qdrant server or cluster, which every process of a store shares."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl

from filelock import FileLock
from grpc import RpcError  # type: ignore[import-untyped]
from pydantic import Field, ValidationError
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse
from sqlalchemy import text

from cragline.core.errors import CallError, StoreError
from cragline.core.headers import retry_after
from cragline.core.record import Record, first_fault
from cragline.knowledge.catalogue import Generation, Vector
from cragline.knowledge.index.contract import Cursor, Point, index_name
from cragline.knowledge.keywords import Terms
from cragline.knowledge.scope import Scope
from cragline.storage.database import Database

#: The cursor is a point of the collection, so the two are lost and restored together. No chunk has this id.
_CURSOR = 0
_PAYLOAD_INDEXES: dict[str, Any] = {
    "tenant": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    "labels": models.PayloadSchemaType.KEYWORD,
    "document": models.PayloadSchemaType.INTEGER,
    # As pairs, so that two indexes serve every metadata key. In strict mode a server filters on no field without one.
    "numbers[].key": models.PayloadSchemaType.KEYWORD,
    "numbers[].value": models.PayloadSchemaType.FLOAT,
}
_ADVICE: dict[int | None, str] = {
    **dict.fromkeys([401, 403], "check QDRANT_API_KEY"),
    429: "it is limiting the rate of requests, so try again later or raise its limits",
    507: "it is out of disk or memory, so free some or raise its quota",
}


class IndexFailed(StoreError, CallError):
    """A command says what went wrong. A run tries again, and then ends with this code."""

    code = "index_unavailable"


class CollectionLayout(Record):
    """How a new collection is laid out, as the query of the server's URL says. None leaves it to the server."""

    shards: int | None = Field(default=None, ge=1, le=1024)
    replicas: int | None = Field(default=None, ge=1, le=16)
    #: Keeps only one byte for each dimension in memory, and the vectors themselves and BM25's index on disk.
    on_disk: bool = False


class _Connection(QdrantClient):
    layout = CollectionLayout()


def connect(url: str) -> QdrantClient:
    if not url.startswith(("http://", "https://")) or "@" in url:
        raise StoreError("A Qdrant URL looks like http://localhost:6333; give its key in QDRANT_API_KEY.")
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query, keep_blank_values=True))
    known = CollectionLayout.model_fields
    if unknown := sorted(options.keys() - known.keys()):  # not shown with its value, which may be a key
        raise StoreError(f"A Qdrant URL has no option {unknown[0]!r:.30}; use {', '.join(known)}.")
    try:
        layout = CollectionLayout.model_validate(options)
    except ValidationError as error:
        raise StoreError(f"A Qdrant URL cannot have {first_fault(error)}; write it like ?shards=6.") from error
    key = os.environ.get("QDRANT_API_KEY") or None
    port = 443 if address.startswith("https://") else 6333  # for a URL that names none
    client = _Connection(url=address, port=port, api_key=key, timeout=30, check_compatibility=False)
    client.layout = layout
    return client


def reach(client: QdrantClient) -> None:
    with _explained():
        client.get_collections()


class ServerIndex:
    def __init__(self, client: QdrantClient, database: Database, generation: Generation) -> None:
        self._client, self._database, self._generation = client, database, generation
        self._name = index_name(generation)
        #: qdrant-client's local mode has no indexes, and warns of every setting for one.
        self._is_local = client.init_options.get("location") == ":memory:" or bool(client.init_options.get("path"))

    @contextmanager
    def writing(self) -> Iterator[None]:
        with _explained(), self._only_writer():
            if not self._client.collection_exists(self._name):
                self._create()
            if not (self._is_local or self.cursor().change):  # a writer may have died between the two
                for field, schema in _PAYLOAD_INDEXES.items():
                    self._client.create_payload_index(self._name, field, schema)
            yield

    def cursor(self) -> Cursor:
        with _explained():
            if not self._client.collection_exists(self._name):
                return Cursor()
            found = self._client.retrieve(self._name, [_CURSOR])
        saved = found[0].payload if found else None
        return Cursor(int(saved["cursor"]), saved.get("mark", "")) if saved else Cursor()

    def save(self, cursor: Cursor) -> None:
        payload = {"cursor": cursor.change, "mark": cursor.mark}
        self._client.upsert(self._name, [models.PointStruct(id=_CURSOR, vector={}, payload=payload)])

    def add(self, points: Sequence[Point]) -> None:
        made = [
            models.PointStruct(id=p.id, vector={"dense": p.vector, "bm25": _sparse(p.terms)}, payload=_payload(p))
            for p in points
        ]
        self._client.upsert(self._name, made)

    def remove(self, documents: Sequence[int], *, keep: Collection[int]) -> None:
        theirs = models.FieldCondition(key="document", match=models.MatchAny(any=list(documents)))
        stale = models.Filter(must=[theirs], must_not=[models.HasIdCondition(has_id=list(keep))])
        self._client.delete(self._name, models.FilterSelector(filter=stale))

    def search(
        self,
        query: Vector | Terms,
        scope: Scope,
        limit: int,
        among: Collection[int] | None = None,
        ef: int | None = None,
    ) -> dict[int, float]:
        request: dict[str, Any] = {"query_filter": _filter(scope, among), "limit": limit, "with_payload": False}
        if isinstance(query, dict):
            idf = models.IdfCorpusParams(corpus=_filter(scope.unfiltered()))
            request |= {"query": _sparse(query), "using": "bm25", "search_params": models.SearchParams(idf=idf)}
        else:
            effort = None if self._is_local else models.SearchParams(hnsw_ef=ef)
            request |= {"query": query.tolist(), "using": "dense", "search_params": effort}
        with _explained():
            return {int(point.id): point.score for point in self._client.query_points(self._name, **request).points}

    def count(self) -> int:
        with _explained():
            points = models.Filter(must_not=[models.HasIdCondition(has_id=[_CURSOR])])
            return self._client.count(self._name, points).count

    def drop(self) -> None:
        with _explained():
            self._client.delete_collection(self._name)

    def close(self) -> None:
        """The client belongs to whoever made it."""

    def _create(self) -> None:
        layout = self._client.layout if isinstance(self._client, _Connection) else CollectionLayout()
        dense = models.VectorParams(size=self._generation.dimensions, distance=models.Distance.DOT)
        sparse = models.SparseVectorParams(modifier=models.Modifier.IDF)
        if layout.on_disk:
            int8 = models.ScalarQuantizationConfig(type=models.ScalarType.INT8, memory=models.Memory.PINNED)
            dense.memory, dense.quantization_config = models.Memory.COLD, models.ScalarQuantization(scalar=int8)
            sparse.index = models.SparseIndexParams(memory=models.Memory.COLD)
        self._client.create_collection(
            self._name,
            {"dense": dense},
            {"bm25": sparse},
            shard_number=layout.shards,
            replication_factor=layout.replicas,
            # The cursor moves past whatever was acknowledged, so a write that only a lost node held would stay lost.
            write_consistency_factor=layout.replicas and layout.replicas // 2 + 1,
        )

    @contextmanager
    def _only_writer(self) -> Iterator[None]:
        if self._database.folder:
            with FileLock(self._database.folder / f"{self._name}.lock"):
                yield
        else:
            with self._database.write() as connection:
                connection.execute(text("SELECT pg_advisory_xact_lock(hashtext(:name))"), {"name": self._name})
                yield


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (ApiException, QdrantException, RpcError) as error:
        status, wait = _refusal(error)
        cause = " ".join(str(error).split())[:300]
        advice = _ADVICE.get(status, "check its URL, and that it is up")
        # 404: another process is rebuilding the collection.
        is_passing = status is None or status in (404, 408, 429) or (status >= 500 and status != 507)
        said = f"The Qdrant server failed ({cause}); {advice}."
        raise IndexFailed(said, retryable=is_passing, retry_after=wait) from error


def _refusal(error: Exception) -> tuple[int | None, float | None]:
    """The reply's status, and the seconds that it asked us to wait."""
    if isinstance(error, UnexpectedResponse):
        return error.status_code, retry_after(error.headers.get("retry-after", ""))
    if isinstance(error, ResourceExhaustedResponse):
        return 429, error.retry_after_s
    return None, None


def _payload(point: Point) -> dict[str, Any]:
    numbers = [{"key": key, "value": value} for key, value in point.payload["numbers"].items()]
    return point.payload | {"numbers": numbers}


def _sparse(terms: Terms) -> models.SparseVector:
    return models.SparseVector(indices=list(terms), values=list(terms.values()))


def _filter(scope: Scope, among: Collection[int] | None = None) -> models.Filter:
    field = models.FieldCondition
    must: list[Any] = [field(key="tenant", match=models.MatchValue(value=scope.tenant))]
    must += [field(key="labels", match=models.MatchAny(any=choice)) for choice in (scope.grants, *scope.choices)]
    for key, bounds in scope.ranges.items():
        pair: list[Any] = [
            field(key="key", match=models.MatchValue(value=key)),
            field(key="value", range=models.Range(**bounds)),
        ]
        must.append(models.NestedCondition(nested=models.Nested(key="numbers", filter=models.Filter(must=pair))))
    return models.Filter(must=must if among is None else [models.HasIdCondition(has_id=list(among)), *must])
