"""What the service asks of a search back end."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any, Protocol

from sqlalchemy import Connection

from trispectra.search.candidates import Search
from trispectra.search.ranking import Ranking
from trispectra.storage.changes import Changes
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer


class SearchBackend(Protocol):
    """FAISS in this process, or pgvector."""

    def follow(
        self, db: Connection, changes: Changes, scorer: Scorer, stale: Collection[ModalitySet]
    ) -> None:
        """`stale` names the sets whose vectors are all to be read afresh.

        So are those of any camera that `scorer` centres otherwise than the last one did.
        """

    async def search(self, search: Search) -> Ranking: ...

    def applied(self) -> Future[Any]:
        """Fails if the index is damaged, until it has followed with every set stale."""

    def check_ready(self) -> None: ...

    def close(self) -> None: ...
