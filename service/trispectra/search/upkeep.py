"""Keeping what a gallery has learnt about its site in step with the sightings that it holds."""

from collections.abc import Collection
from functools import cache

from sqlalchemy import Connection, bindparam, case, func, select

from trispectra.search.centring import keep_camera_centred, refit_centres
from trispectra.search.site import Site, Survey, load_scorer, save_surveys
from trispectra.search.strangers import COHORT, fit_strangers
from trispectra.storage.samples import OF_SET, RECENT, Drawn
from trispectra.storage.statements import Lookup
from trispectra.storage.tables import sightings
from trispectra.storage.transaction import Transaction
from trispectra_models.adaptation import FEWEST_IDENTITIES
from trispectra_models.modalities import MODALITY_SETS, ModalitySet, parse_set, set_name
from trispectra_models.scorer import Scorer

_GROWTH = 0.25
_OWNER = sightings.c.identity_id
_NEW_OWNER = case((bindparam("identity") < _OWNER, _OWNER))
_NEWER = sightings.c.modalities == bindparam("modalities"), sightings.c.id > bindparam("sighting")
_NEWEST = Lookup(select(func.max(sightings.c.id)))
_ROWS_SINCE = Lookup(select(func.count()).where(*_NEWER))
_PEOPLE_SINCE = Lookup(
    select(func.count(_NEW_OWNER.distinct()), func.count(_OWNER.distinct())).where(*_NEWER)
)


def keep_fitted(tx: Transaction, site: Site) -> None:
    """Call this last in a transaction that enrolled, moved or erased. `site` is as it began."""
    made = tx.changes
    for camera in sorted(set(made.cameras)):
        keep_camera_centred(tx, site.scorer, camera)
    enrolled = map(parse_set, set(made.enrolled))
    grown = [each for each in enrolled if _has_grown(tx.db, each, site.surveys.get(each))]
    gone = {*made.erased, *(each for ids, _ in made.moved for each in ids)}
    shaken, thinned = [], {}
    for modalities, own in site.surveys.items():
        if gone and not gone.isdisjoint(own.cohort):
            left = [each for each in own.cohort if each not in gone]
            # A full survey takes long to make, and a few people change little of it.
            if own.full and len(left) >= (1 - _GROWTH) * COHORT:
                thinned[modalities] = own.model_copy(update={"cohort": left})
            else:
                shaken.append(modalities)
    changed_scoring = bool(made.scoring)  # Saving the surveys would say so too.
    if thinned:
        site = site._replace(surveys={**site.surveys, **thinned})
        save_surveys(tx, site.surveys)
    if grown or shaken or changed_scoring:
        _refit(tx, site, grown, shaken)


def fit_afresh(tx: Transaction, scorer: Scorer, *, centres: bool = True) -> None:
    """The gallery's strangers and its `centres`, however lately they were fitted."""
    _refit(
        tx, Site.load(tx.db, scorer), MODALITY_SETS if centres else (), MODALITY_SETS, always=True
    )


def survey_what_lacks(tx: Transaction, scorer: Scorer) -> None:
    """A gallery that an earlier version wrote has sightings, and no survey of them."""
    site = Site.load(tx.db, scorer)
    _refit(tx, site, (), [each for each in MODALITY_SETS if each not in site.surveys])


def _has_grown(db: Connection, modalities: ModalitySet, survey: Survey | None) -> bool:
    if survey is None:
        return True
    ((newest,),), few = _NEWEST.rows(db), survey.people < FEWEST_IDENTITIES
    # The ids that have been given out since bound what there is to count.
    at_most = (newest or 0) - survey.newest_sighting
    since = {"sighting": survey.newest_sighting, "modalities": set_name(modalities)}
    if few or (not survey.full and at_most >= _GROWTH * survey.people):
        ((new, seen),) = _PEOPLE_SINCE.rows(db, **since, identity=survey.newest_identity)
        # Someone whom other modality sets knew earlier has no new id.
        if new >= _GROWTH * survey.people or (few and (new or seen > survey.people)):
            return True
    due = _GROWTH * survey.sightings
    return bool(at_most >= due and _ROWS_SINCE.rows(db, **since)[0][0] >= due)


def _refit(
    tx: Transaction,
    site: Site,
    grown: Collection[ModalitySet],
    shaken: Collection[ModalitySet],
    *,
    always: bool = False,
) -> None:
    @cache
    def draw(modalities: ModalitySet) -> Drawn | None:
        return OF_SET.draw_people(tx.db, set_name(modalities)).get(modalities)

    if grown:
        refit_centres(tx, load_scorer(tx.db, site.scorer), grown, draw, always=always)
    before, now = site.scorer, load_scorer(tx.db, site.scorer)
    # One camera among many changes little of how strangers score.
    recentred = sum(now.cameras[c].people for c in now.recentred_since(before) if c in now.cameras)
    moved = [
        each
        for each, own in site.surveys.items()
        if now.version(each) != before.version(each) or recentred >= _GROWTH * own.people
    ]
    surveys = dict(site.surveys)
    for modalities in {*grown, *shaken, *moved}:
        earlier = surveys.pop(modalities, None)
        if drawn := draw(modalities):
            surveys[modalities] = survey = _survey(tx.db, now, modalities, drawn)
            # Its centres were not fitted again, so its growth goes on counting from before.
            if earlier and modalities not in grown:
                survey.newest_sighting = earlier.newest_sighting
                survey.newest_identity = earlier.newest_identity
    if surveys != site.surveys:
        save_surveys(tx, surveys)


def _survey(db: Connection, scorer: Scorer, modalities: ModalitySet, drawn: Drawn) -> Survey:
    strangers, members = fit_strangers(scorer, modalities, drawn.adapted(scorer, modalities))
    return Survey(
        estimate=strangers.estimate,
        cohort=[drawn.ids[row] for row in members],
        sightings=OF_SET.count_sightings(db, set_name(modalities), RECENT),
        people=len(set(drawn.sample.identities.tolist())),
        newest_sighting=_NEWEST.rows(db)[0][0],
        newest_identity=int(drawn.sample.identities.max()),
        full=drawn.full,
    )
