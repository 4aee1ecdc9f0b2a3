"""Keeping the in-process index in step with the database, on the one thread that may touch it."""

import logging
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from trispectra.domain.errors import StoreError
from trispectra.process.batcher import Batcher
from trispectra.process.metrics import Metrics
from trispectra.search.candidates import Search
from trispectra.search.faiss.index import LocalIndex
from trispectra.search.faiss.loading import load_partition
from trispectra.search.faiss.partition import Partition
from trispectra.search.ranking import Ranking
from trispectra.storage import descriptors
from trispectra.storage.changes import Changes
from trispectra.storage.statements import Lookup
from trispectra.storage.tables import sightings
from trispectra_models.modalities import MODALITY_SETS, ModalitySet
from trispectra_models.scorer import Scorer

logger = logging.getLogger(__name__)

Job = Search | list[Callable[[], None]]

_GROUP = 64
_NEWER = Lookup(descriptors.SEALED.where(sightings.c.id > bindparam("id")).order_by(sightings.c.id))


class FaissBackend:
    def __init__(self, index: LocalIndex, metrics: Metrics) -> None:
        self.index, self._sound, self._last_id = index, True, 0
        self._scorer = index.scorer
        # FAISS's GPU indexes are not thread-safe, even for reads.
        self._jobs = Batcher("search", self._serve, metrics, most=_GROUP)

    def follow(
        self, db: Connection, changes: Changes, scorer: Scorer, stale: Collection[ModalitySet]
    ) -> None:
        """Searches queue behind the work that this hands over, so they will see it."""
        index, steps = self.index, list[Callable[[], None]]()
        if stale or changes.scoring:
            loaded = {each: load_partition(db, index, scorer, each) for each in stale}
            steps.append(partial(self._replace, scorer, loaded))
        if changes.enrolled:
            rows = _NEWER.rows(db, id=self._last_id)
            self._last_id = rows[-1].id if rows else self._last_id
            new = [each for each in descriptors.by_set(rows) if each[0] not in stale]
            steps += [partial(index.add, *each) for each in new]
        if stale:
            self._last_id = db.scalar(select(func.max(sightings.c.id))) or 0
        if owners := {each: target for ids, target in changes.moved for each in ids}:
            steps.append(partial(index.move, owners))
        if changes.erased:
            steps.append(lambda: index.remove(changes.erased))
        recentred = scorer.recentred_since(self._scorer) if changes.scoring else []
        for chunk in descriptors.of_cameras(
            db, recentred if len(stale) < len(MODALITY_SETS) else []
        ):
            again = [each for each in descriptors.by_set(chunk) if each[0] not in stale]
            steps += [partial(index.adapt_again, *each) for each in again]
        self._scorer = scorer
        if steps:
            self._jobs.submit(steps)

    async def search(self, search: Search) -> Ranking:
        ranking = await self._jobs.run(search)
        assert ranking is not None
        return ranking

    def applied(self) -> Future[Any]:
        """Done once all that has been followed is in the index and its files."""
        return self._jobs.submit([])

    def check_ready(self) -> None:
        if not self._sound:
            raise StoreError("the index is being read afresh from the database; try again")

    def close(self) -> None:
        self._jobs.close()
        self.index.close()

    def _replace(self, scorer: Scorer, loaded: dict[ModalitySet, Partition]) -> None:
        self.index.replace(scorer, loaded)
        self._sound |= len(loaded) == len(MODALITY_SETS)

    def _serve(self, jobs: list[Job]) -> list[Ranking | None]:
        # Every change here is committed already, so the searches may see them all.
        for job in jobs:
            while isinstance(job, list) and job:
                self._attempt(job.pop(0))  # A retry of the batch must not apply it twice.
        self._attempt(self.index.rebuild_as_needed)
        self.check_ready()
        try:
            rankings = iter(self.index.search([job for job in jobs if isinstance(job, Search)]))
        finally:
            self._attempt(self.index.check_files)  # Afterwards, so that it vouches for the answers.
            self.check_ready()
        return [next(rankings) if isinstance(job, Search) else None for job in jobs]

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception:
            if self._sound:
                logger.exception(
                    "The index is damaged, and no search is answered until it is mended."
                )
            self._sound = False
