"""How well unnamed tracks are grouped into people, at one track for each person and camera.

python -m benchmarks.linking SETS [--model default|fast|FOLDER ...] [--validation]

SETS is the folder that `scripts.prepare_data` wrote. Choose settings only with `--validation`.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.bench import table
from benchmarks.open_set import as_tracks, joined
from benchmarks.verdicts import Sites
from trispectra.search.link_thresholds import fit_thresholds
from trispectra.search.linking import Tracks, link
from trispectra_models.bundle import Bundle, locate

DRAWS = 10


def pairs(bundle, tracks):
    """How many pairs are linked rightly, are linked, and are one person. No times are given."""
    scorer, count = tracks.centred(bundle), len(tracks.identities)
    adapted, numbers = tracks.adapted(scorer).descriptors, np.arange(count)
    given = Tracks(adapted, numbers, np.full(count, -1), numbers, numbers)
    people = numbers.copy()
    for group in link(scorer, fit_thresholds(scorer, adapted), given, np.ones(count, bool)):
        people[group] = group[0]
    linked, same = (np.triu(each[:, None] == each, 1) for each in (people, tracks.identities))
    return np.array([(linked & same).sum(), linked.sum(), same.sum()])


def figures(bundle, tracks, count=None):
    """Pairwise precision and recall, with `count` of the people over several draws, or all."""
    rng, people = np.random.default_rng(0), np.unique(tracks.identities)
    draws = [rng.permutation(people)[:count] for _ in range(DRAWS if count else 1)]
    right, linked, same = sum(
        pairs(bundle, tracks.part(np.isin(tracks.identities, each))) for each in draws
    )
    return f"{right / max(linked, 1):.2f} / {right / same:.2f}"


def rows(sites):
    bundle, found = sites.bundle, {}
    for site in (sites.market, sites.pku, sites.street):
        queries, gallery = sites.sides(site)
        tracks = as_tracks(
            bundle.layout, gallery if site is sites.market else joined(queries, gallery)
        )
        people = len(np.unique(tracks.identities))
        if site is sites.market:
            some = 15 if sites.validation else 80
            found[f"{site[0]}: {some}"] = figures(bundle, tracks, some)
        found[f"{site[0]}: {people}"] = figures(bundle, tracks)
        if site is sites.market:
            kept = tracks.identities % 10 == 0
            kept[np.unique(tracks.identities, return_index=True)[1]] = True
            found[f"{site[0]}: {people}, nine in ten seen once"] = figures(
                bundle, tracks.part(kept)
            )
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path)
    parser.add_argument("--model", type=Path, nargs="+", action="extend")
    parser.add_argument("--validation", action="store_true")
    given = parser.parse_args()
    bundles = [Bundle.open(locate(model)) for model in given.model or [None]]
    columns = [rows(Sites(bundle, given.sets, given.validation)) for bundle in bundles]
    header = "People: precision / recall", *(each.label for each in bundles)
    print(table(header, *((name, *(each[name] for each in columns)) for name in columns[0])))


if __name__ == "__main__":
    main()
