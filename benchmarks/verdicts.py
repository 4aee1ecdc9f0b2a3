"""How often `match` is said of strangers and of enrolled people, over random galleries."""

import numpy as np

from trispectra.search.verdict import RUNNERS_UP, USUAL_RATE, excess, leader
from trispectra_models.adaptation import Adaptation, Sample, fit_centres
from trispectra_models.scorer import Scorer
from trispectra_training.evaluation.scoring import labels

ASKED = 400


def rates(describer, queries, gallery, count, *, draws=100, adaptation=None, rate=USUAL_RATE):
    """Each draw enrols `count` of the gallery's identities. Both lists hold views of one set.

    Without an `adaptation`, each gallery centres itself as a served one would. Returns the
    percentages of strangers who match and of known people who are rightly matched.
    """
    rng, (query, enrolled) = np.random.default_rng(0), (queries[0][1], gallery[0][1])
    asking, vectors = describer.vectors(queries), describer.vectors(gallery)
    who, whose = labels(queries), labels(gallery)
    outcomes = {False: [], True: []}
    for _ in range(draws):
        chosen = np.sort(rng.permutation(np.unique(whose.identity))[:count])
        rows = np.flatnonzero(np.isin(whose.identity, chosen))
        rows = rows[np.argsort(whose.identity[rows])]
        samples = {enrolled: Sample(vectors[rows], whose.identity[rows])}
        centred = Adaptation(centres=fit_centres(describer.bundle.layout, samples))
        scorer = Scorer(describer.bundle, adaptation or centred)
        known = np.isin(who.identity, chosen)
        asked = np.concatenate(
            [rng.permutation(np.flatnonzero(each))[: ASKED // 2] for each in (known, ~known)]
        )
        cosines = scorer.cosines(
            scorer.adapt(asking[asked], query),
            query,
            scorer.adapt(vectors[rows], enrolled),
            enrolled,
        )
        own = who.identity[asked, None] == whose.identity[rows]
        cosines[own & (who.camera[asked, None] == whose.camera[rows])] = -1
        bests = np.maximum.reduceat(cosines, np.searchsorted(whose.identity[rows], chosen), axis=1)
        for number, best in zip(asked, bests, strict=True):
            order = np.argsort(-best)[: RUNNERS_UP + 1]
            first, *others = (
                leader(scorer, query, enrolled, each) for each in best[order].tolist()
            )
            right = not known[number] or chosen[order[0]] == who.identity[number]
            outcomes[known[number]].append(right and excess(first, others, count, rate) >= 0)
    return tuple(100 * float(np.mean(outcomes[each] or [np.nan])) for each in (False, True))
