"""What can be asked about crops without storing them: who they show, and their descriptor."""

import asyncio
from dataclasses import dataclass

from trispectra.access.callers import Caller
from trispectra.domain.errors import NotFoundError
from trispectra.domain.filters import Filter
from trispectra.domain.records import Skipped, Verdict
from trispectra.gallery import names, sightings
from trispectra.inference.decoding import Upload
from trispectra.inference.pipeline import Pipeline
from trispectra.operations.cache import GalleryCache
from trispectra.operations.store import Store
from trispectra.search.candidates import Search
from trispectra.search.ranking import Hit, Ranking
from trispectra.search.verdict import excess
from trispectra.storage.transaction import Transaction
from trispectra_models.embedder import Descriptor
from trispectra_models.errors import InputError
from trispectra_models.modalities import ModalitySet


@dataclass(slots=True)
class Candidate:
    """An identity that a search found."""

    identity: str
    score: float
    sightings: list[Hit]


@dataclass(slots=True)
class SearchResult:
    verdict: Verdict
    """On the first of the matches."""
    matches: list[Candidate]
    modalities: ModalitySet
    skipped: list[Skipped]


@dataclass(frozen=True)
class Searches:
    """No result leaves before its audit entry is durable."""

    _store: Store
    _cache: GalleryCache
    _pipeline: Pipeline

    async def query(
        self, caller: Caller, by: Upload | int, k: int, within: Filter, rate: float
    ) -> SearchResult:
        """Search by crops, or by a stored sighting's id."""
        skipped: list[Skipped] = []
        if isinstance(by, int):
            descriptor = await self._store.read_and_audit(caller, sightings.descriptor, by)
            search = Search(descriptor, k, within, without=by)
        else:
            descriptor, decoded = await self._pipeline.describe(by)
            search, skipped = Search(descriptor, k, within), decoded.skipped
        ranking = await self._cache.backend.search(search)
        verdict, matches = await self._store.read_and_audit(
            caller, self._judge_query, ranking, rate, search.without
        )
        return SearchResult(verdict, matches, descriptor.modalities, skipped)

    async def verify(
        self, caller: Caller, upload: Upload, identity: str, rate: float
    ) -> SearchResult:
        """The result's one match is the identity named."""
        identity_id = await self._store.read_and_audit(caller, names.require, identity)
        descriptor, decoded = await self._pipeline.describe(upload)
        own, everyone = await asyncio.gather(
            self._cache.backend.search(Search(descriptor, 1, identity_id=identity_id)),
            self._cache.backend.search(Search(descriptor, 1)),
        )
        verdict, match = await self._store.read_and_audit(
            caller, self._judge_claim, identity_id, own, everyone, rate
        )
        return SearchResult(verdict, [match], descriptor.modalities, decoded.skipped)

    async def embed(self, caller: Caller, upload: Upload) -> tuple[Descriptor, list[Skipped]]:
        descriptor, decoded = await self._pipeline.describe(upload)
        await self._store.read_and_audit(caller, Transaction.audit, "embed")
        return descriptor, decoded.skipped

    async def preview(self, upload: Upload) -> bytes:
        if [len(frames) for frames in upload.frames.values()] != [1]:
            raise InputError("rgb, ni, ti", "send exactly one file")
        ((modality, ((file, _),)),) = upload.frames.items()
        return await self._pipeline.picture(file, modality, None, upload.sensor)

    def _judge_query(
        self, tx: Transaction, ranking: Ranking, rate: float, subject: int | None
    ) -> tuple[Verdict, list[Candidate]]:
        """An identity that was erased since the search has no name left, and is dropped."""
        named = self._cache.names.of(tx.db, ranking.matches)
        shown = {key: hits for key, hits in ranking.matches.items() if key in named}
        verdict: Verdict = "no_match"
        if shown and next(iter(shown)) == next(iter(ranking.leaders)):
            best, *others = ranking.leaders.values()
            verdict = _verdict(excess(best, others, self._cache.identities, rate))
        ids = [hit.id for hits in shown.values() for hit in hits]
        tx.audit("search", shown, ids, verdict, subject)
        return verdict, [Candidate(named[key], hits[0].score, hits) for key, hits in shown.items()]

    def _judge_claim(
        self, tx: Transaction, identity_id: int, own: Ranking, everyone: Ranking, rate: float
    ) -> tuple[Verdict, Candidate]:
        """The other identities show how strangers score against these crops."""
        name = self._cache.names.of(tx.db, [identity_id]).get(identity_id)
        if name is None or not own.matches:
            raise NotFoundError(
                "identity: it has no sighting that can be compared with these crops"
            )
        best, hits = own.leaders[identity_id], own.matches[identity_id]
        others = [each for key, each in everyone.leaders.items() if key != identity_id]
        verdict = _verdict(excess(best, others, self._cache.identities, rate, chosen=False))
        tx.audit("verify", [identity_id], [hit.id for hit in hits], verdict)
        return verdict, Candidate(name, hits[0].score, hits)


def _verdict(margin: float) -> Verdict:
    return "match" if margin >= 0 else "no_match"
