"""The end of a search: naming who was found, judging the best, and auditing the answer."""

from typing import Any

from trispectra.domain.errors import NotFoundError
from trispectra.domain.records import Verdict
from trispectra.gallery.names import NameCache
from trispectra.search.ranking import Ranking
from trispectra.search.verdict import excess
from trispectra.storage.transaction import Transaction

Fields = dict[str, Any]


def answer(
    tx: Transaction,
    names: NameCache,
    identities: int,
    ranking: Ranking,
    rate: float,
    subject: int | None,
) -> Fields:
    """An identity that was erased since the search has no name left, and is dropped."""
    named = names.of(tx.db, ranking.matches)
    shown = {key: own for key, own in ranking.matches.items() if key in named}
    verdict: Verdict = "no_match"
    if shown and next(iter(shown)) == next(iter(ranking.leaders)):
        best, *others = ranking.leaders.values()
        verdict = _verdict(excess(best, others, identities, rate))
    ids = [each["id"] for own in shown.values() for each in own]
    tx.audit("search", shown, ids, verdict, subject)
    return {"verdict": verdict, "matches": [_match(named[key], own) for key, own in shown.items()]}


def verification(
    tx: Transaction,
    names: NameCache,
    identities: int,
    identity_id: int,
    own: Ranking,
    everyone: Ranking,
    rate: float,
) -> Fields:
    """The other identities show how strangers score against these crops."""
    name = names.of(tx.db, [identity_id]).get(identity_id)
    if name is None or not own.matches:
        raise NotFoundError("identity: it has no sighting that can be compared with these crops")
    others = [each for key, each in everyone.leaders.items() if key != identity_id]
    verdict = _verdict(excess(own.leaders[identity_id], others, identities, rate, chosen=False))
    sightings = own.matches[identity_id]
    tx.audit("verify", [identity_id], [each["id"] for each in sightings], verdict)
    return {"verdict": verdict} | _match(name, sightings)


def _verdict(margin: float) -> Verdict:
    return "match" if margin >= 0 else "no_match"


def _match(name: str, sightings: list[Fields]) -> Fields:
    return {"identity": name, "score": sightings[0]["score"], "sightings": sightings}
