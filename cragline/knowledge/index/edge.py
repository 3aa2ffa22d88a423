"""The embedded index: a Qdrant Edge shard, with its cursor beside it."""

import json
import shutil
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import qdrant_edge as edge

from cragline.core.errors import StoreUnavailable
from cragline.knowledge.catalogue import Vector
from cragline.knowledge.index import seals
from cragline.knowledge.index.contract import Cursor, Point
from cragline.knowledge.keywords import Terms
from cragline.knowledge.scope import Scope

#: With fewer points than this, an exact search takes under 3 ms and HNSW is not worth building.
HNSW_FROM = 50_000
#: A filter that passes less than this share of the points cuts the graph into islands, so they are scanned instead.
SCANNED_SHARE = 0.25
#: Up to this share, a search of the graph also looks behind the neighbours that the filter rejects (ACORN).
DETOUR_SHARE = 0.4
DEAD_POINTS_ALLOWED = 1000
#: Edge writes through memory maps, where a full disk is a SIGBUS. So it stops writing with this much still free.
SPARE_BYTES = 16 << 20
_MARKS = "marks.json"


class Marks(NamedTuple):
    #: The catalogue's last erasure when the shard was begun.
    erased: int
    cursor: int = 0
    #: Points ever written, and those that were there when the shard was optimised.
    written: int = 0
    optimised: int = 0
    #: The cursor's place in the catalogue's history.
    mark: str = ""


class EdgeIndex:
    def __init__(self, folder: Path, shard: edge.EdgeShard, marks: Marks, *, is_large: bool = False) -> None:
        self.folder, self._shard, self.marks = folder, shard, marks
        self._writer = threading.Lock()
        self._is_large = is_large
        #: Whether a write has begun and not been saved. Such a shard is not sealed.
        self._is_dirty = False

    @classmethod
    def create(cls, folder: Path, dimensions: int, chunks: int, erased: int) -> Self:
        with _explained(folder):
            folder.mkdir(parents=True)
        require_room(folder)
        config = edge.EdgeConfig(
            vectors={"dense": edge.EdgeVectorParams(dimensions, edge.Distance.Dot)},
            sparse_vectors={"bm25": edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
            wal_enabled=False,  # the catalogue's change log does that job
            **_large(dimensions, chunks) if chunks >= HNSW_FROM else {},
        )
        # A graph for each label would not help an asker whose rights are the sum of many small labels.
        fields: dict[str, Any] = {
            "labels": edge.KeywordIndexParams(enable_hnsw=False),
            "document": edge.IntegerIndexParams(lookup=True, range=False, enable_hnsw=False),
        }
        with _explained(folder):
            shard = edge.EdgeShard.create(str(folder), config)
            for field, schema in fields.items():
                shard.update(edge.UpdateOperation.create_field_index(field, schema))
        return cls(folder, shard, Marks(erased), is_large=chunks >= HNSW_FROM)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None when the shard is missing, damaged, or was not closed after its last write."""
        if not seals.is_intact(folder):
            return None
        require_room(folder, is_writing=False)  # on some file systems, reading a hole fills it
        with suppress(StoreUnavailable), _explained(folder):
            marks = Marks(**json.loads((folder / _MARKS).read_bytes()))
            seals.unseal(folder)  # loading empties Edge's journals
            index = cls(folder, edge.EdgeShard.load(str(folder)), marks)
            index.seal()
            return index
        return None

    def writing(self) -> AbstractContextManager[object]:
        return self._writer

    def cursor(self) -> Cursor:
        return Cursor(self.marks.cursor, self.marks.mark)

    def save(self, cursor: Cursor) -> None:
        marks = self.marks._replace(cursor=cursor.change, mark=cursor.mark)
        with self._changing():
            self._shard.flush()
            (self.folder / _MARKS).write_text(json.dumps(marks._asdict()))
        self.marks, self._is_dirty = marks, False

    def add(self, points: Sequence[Point]) -> None:
        made = [edge.Point(p.id, {"dense": p.vector, "bm25": _sparse(p.terms)}, p.payload) for p in points]
        with self._changing(sum(map(_most_bytes, points))):
            self._shard.update(edge.UpdateOperation.upsert_points(made))
        self.marks = self.marks._replace(written=self.marks.written + len(points))

    def remove(self, documents: Sequence[int], *, keep: Collection[int]) -> None:
        theirs = edge.FieldCondition("document", match=edge.MatchAny(list(documents)))
        stale = edge.Filter(must=[theirs], must_not=[edge.HasIdCondition(set(keep))])
        with self._changing():
            self._shard.update(edge.UpdateOperation.delete_points_by_filter(stale))

    def search(
        self,
        query: Vector | Terms,
        scope: Scope,
        limit: int,
        among: Collection[int] | None = None,
        ef: int | None = None,
    ) -> dict[int, float]:
        return self._ask(_request(query, scope, limit, among, ef))

    def search_also(self, terms: Terms, scope: Scope, limit: int, also: Collection[int]) -> dict[int, float]:
        """The requests of one batch share their IDF, whose cost grows with the number of readable chunks."""
        return self._ask(_request(terms, scope, limit), _request(terms, scope, len(also), also))

    def count(self) -> int:
        return self._shard.info().points_count

    def is_worn(self, erased: int) -> bool:
        """Whether it holds traces of something erased, is mostly deleted points, or has outgrown its HNSW graph."""
        live, marks = self.count(), self.marks
        outgrown = live >= HNSW_FROM and marks.written - marks.optimised > live / 4
        return marks.erased < erased or marks.written - live > max(live, DEAD_POINTS_ALLOWED) or outgrown

    def optimise(self) -> None:
        """Holds the GIL for up to minutes, so it is only for a process that serves nobody."""
        if self._is_large:
            second_copy = sum(path.stat().st_size for path in self.folder.rglob("*"))
            with self._changing(second_copy):
                self._shard.optimize()
            self.marks = self.marks._replace(optimised=self.marks.written)
        self.save(self.cursor())

    def seal(self) -> None:
        """Let a later process reuse the shard as it is now. If the seal cannot be written, that one rebuilds it."""
        with self._writer, suppress(OSError):
            if not self._is_dirty:
                seals.seal(self.folder)

    def close(self) -> None:
        with suppress(StoreUnavailable), _explained(self.folder):
            self._shard.close()

    @contextmanager
    def _changing(self, size: int = 0) -> Iterator[None]:
        require_room(self.folder, size)
        with _explained(self.folder):
            self._is_dirty = True
            seals.unseal(self.folder)
            yield

    def _ask(self, *requests: edge.QueryRequest) -> dict[int, float]:
        with _explained(self.folder):
            replies = self._shard.query_batch(edge.QueryBatchRequest(list(requests)))
        return {int(point.id): point.score for points in replies for point in points}


def require_room(folder: Path, size: int = 0, *, is_writing: bool = True) -> None:
    spare = SPARE_BYTES if is_writing else SPARE_BYTES // 16
    with _explained(folder):
        free = shutil.disk_usage(folder).free
    if free < size + spare:
        raise StoreUnavailable(
            f"The disk of the index {folder} is full ({free >> 20:,} MB are free, and it needs "
            f"{(size + spare) >> 20:,}); make room and try again. Nothing that was stored is lost."
        )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    """Edge raises a bare Exception, or a Rust panic, which `except Exception` does not catch."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0]
        raise StoreUnavailable(f"The index {folder} failed ({cause}); check its disk and try again.") from error


def _most_bytes(point: Point) -> int:
    """Generous: a label is stored twice, and each part is rounded up to whole blocks."""
    return 2048 + 4 * len(point.vector) + 16 * len(point.terms) + 2 * len(str(point.payload))


def _large(dimensions: int, chunks: int) -> dict[str, Any]:
    """The graph and the scans use int8 copies of the vectors, and the originals rescore the best."""
    kilobytes = int(SCANNED_SHARE * chunks * dimensions * 4 / 1024)
    return {
        "hnsw_config": edge.HnswIndexConfig(m=32, ef_construct=128, full_scan_threshold=kilobytes),
        "quantization_config": edge.ScalarQuantizationConfig(edge.ScalarType.Int8, quantile=0.99),
    }


def _request(
    query: Vector | Terms, scope: Scope, limit: int, among: Collection[int] | None = None, ef: int | None = None
) -> edge.QueryRequest:
    if isinstance(query, dict):
        nearest = edge.Query.Nearest(_sparse(query), "bm25")
        params = edge.SearchParams(idf=edge.IdfParams(edge.Filter(should=_grants(scope))))
    else:
        nearest = edge.Query.Nearest(query.tolist(), "dense")
        rescored, around = edge.QuantizationSearchParams(rescore=True), edge.AcornSearchParams(True, DETOUR_SHARE)
        params = edge.SearchParams(hnsw_ef=ef, quantization=rescored, acorn=around)
    return edge.QueryRequest(limit, query=nearest, filter=_filter(scope, among), params=params)


def _sparse(terms: Terms) -> edge.SparseVector:
    return edge.SparseVector(list(terms), list(terms.values()))


def _grants(scope: Scope) -> list[Any]:
    """Edge lists the points of a `should` six times as fast as those of a `MatchAny`. An empty one admits all."""
    assert scope.grants, "everyone holds the grant of their tenant's open documents"
    return [edge.FieldCondition("labels", match=edge.MatchValue(grant)) for grant in scope.grants]


def _filter(scope: Scope, among: Collection[int] | None) -> edge.Filter:
    must: list[Any] = [edge.FieldCondition("labels", match=edge.MatchAny(choice)) for choice in scope.choices]
    must += [edge.FieldCondition(f"numbers.{key}", range=edge.RangeFloat(**b)) for key, b in scope.ranges.items()]
    must = must if among is None else [edge.HasIdCondition(set(among)), *must]
    return edge.Filter(must=must, should=_grants(scope))
