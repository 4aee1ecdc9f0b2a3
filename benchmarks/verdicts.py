"""The verdict, camera centring and the person check, measured for the model card.

python -m benchmarks.verdicts SETS [--model default|fast|FOLDER ...] [--validation] [--plot PNG]

SETS is the folder that `scripts.prepare_data` wrote. Choose settings only with `--validation`.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.bench import table
from benchmarks.described import describing
from benchmarks.open_set import (
    among_a_million,
    as_tracks,
    joined,
    labelled,
    percent,
    trials,
    without_cameras,
)
from trispectra.search.verdict import USUAL_RATE
from trispectra_models.brute_force import judge_rows, score
from trispectra_models.bundle import DEFAULT, Bundle, locate
from trispectra_models.metrics import Figures
from trispectra_models.modalities import MODALITIES
from trispectra_models.scorer import Scorer
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.holdout import hold_back
from trispectra_training.datasets.records import Record, Trial

RGB, NI, TI = ((each,) for each in MODALITIES)
PLOT = DEFAULT.parent / "stranger-chance.png"
RATES = 0.001, USUAL_RATE, 0.1


def rates(describer, queries, gallery, count, *, draws=100, scorer=None, **options):
    """The percentages of strangers who match and of known people rightly matched, from views."""
    asking, held = labelled(describer, queries, gallery)
    held = held.part(np.isin(held.identities, asking.identities))
    return trials(
        describer.bundle, asking, held, count, draws=draws, scorer=scorer, **options
    ).rates()


class Sites:
    """One model's descriptors of the sets that are reported on, or of those for validation."""

    def __init__(self, bundle, sets, validation):
        self.bundle, self.sets, self.validation = bundle, sets, validation
        self.describer = describing(bundle, sets)
        if validation:
            held = hold_back(read_dataset(sets / "train/market1501").train, 0.04)[1]
            self.market = "Market-1501, held back", Trial(held, held)
            self.pku = "PKU-Reid, even", self.read("validation/pku-even")
            self.street = "GRID", self.read("validation/grid")
            self.thermal = "KAIST", self.read("validation/kaist")
        else:
            whole = self.read("test/market1501")
            people = {each.identity for each in whole.queries}
            gallery = [each for each in whole.gallery if each.identity in people]
            self.market = "Market-1501", Trial(whole.queries, gallery)
            self.pku = "PKU-Reid, odd", self.read("test/pku-odd")
            self.street = "PRID", self.read("test/prid")
            self.thermal = "MSRS", self.read("test/msrs")

    def read(self, name):
        return read_dataset(self.sets / name).protocols[0].trials[0]

    def views(self, records, modalities, *, real=False):
        kept = [each for each in records if not real or set(modalities) <= set(each.paths)]
        return self.describer.prepare(self.describer.views(kept, modalities))

    def sides(self, site, query=RGB, enrolled=RGB):
        _, trial = site
        real = site is self.thermal
        queries = self.views(trial.queries, query, real=real)
        return labelled(self.describer, queries, self.views(trial.gallery, enrolled, real=real))


def verdicts(sites):
    """Each row's outcomes, by its name."""
    bundle, rows = sites.bundle, {}
    (market, _), (pku, _), (street, _) = sites.market, sites.pku, sites.street

    def add(name, sides, count, draws=60, **options):
        rows[name] = trials(bundle, *sides, count, draws=draws, **options)

    crops = sites.sides(sites.market)
    for count in (1, 5, 19):
        add(f"{market}: {count}", crops, count, 200)
    firsts = np.unique(crops[1].identities, return_index=True)[1]
    single = crops[1].part(np.isin(np.arange(len(crops[1].identities)), firsts))
    add(f"{market}: 1, with one crop", (crops[0], single), 1, 200)
    if not sites.validation:
        add(f"{market}: 375", crops, 375, 10)
    tracks, people = as_tracks(bundle.layout, crops[1]), 20 if sites.validation else 80
    add(f"{market}: {people} as unnamed tracks", (tracks, tracks), people, 30, unnamed=True)
    add(f"{pku}: 1", sites.sides(sites.pku), 1, cameras=True)
    add(f"{pku}: 19, of camera 02 alone", sites.sides(sites.pku), 19, cameras=True)
    add(f"{pku}: 19, of both cameras", sites.sides(sites.pku), 19, cameras=True, both=True)
    asking, held = sites.sides(sites.street)
    known = len(asking.identities) // 2
    add(f"{street}: {known} among {len(held.identities) - known}", (asking, held), known, 20)
    add(f"{market}: 19, simulated NI asks RGB", sites.sides(sites.market, NI), 19)
    for label, *sets in (
        ("NI asks RGB", NI, RGB),
        ("TI asks RGB", TI, RGB),
        ("TI asks TI", TI, TI),
    ):
        add(f"{pku}: 19, simulated {label}", sites.sides(sites.pku, *sets), 19, 40)
    for label, *sets in (("real thermal asks RGB", TI, RGB), ("RGB asks real thermal", RGB, TI)):
        asking, held = sites.sides(sites.thermal, *sets)
        held = held.part(np.isin(held.identities, asking.identities))
        # Both crops are of one instant, and so have one camera's name.
        add(f"{sites.thermal[0]}: 19, {label}", (asking, without_cameras(held)), 19)
    rows[f"{market}, one crop each, among a million made up"] = among_a_million(bundle, *crops)
    return rows


def verdict_table(rows):
    header = "Identities enrolled", "Known people matched", "With hindsight"
    return table(
        (*header, *(f"Strangers at {rate:.1%}" for rate in RATES)),
        *(
            (
                name,
                f"{each.rates()[1]:.0f}%",
                f"{each.hindsight():.0f}%",
                *(f"{each.rates(rate)[0]:.2f}%" for rate in RATES),
            )
            for name, each in rows.items()
        ),
    )


def camera_table(sites):
    """Half of the people who ask are enrolled from their cameras too, and the other half ask."""
    rows = []
    for site in (sites.market, sites.pku, sites.street):
        queries, gallery = sites.sides(site)
        figures = [[], [], []]
        for half in np.array_split(
            np.random.default_rng(0).permutation(np.unique(queries.identities)), 2
        ):
            asks = np.isin(queries.identities, half)
            whole = joined(gallery, queries.part(~asks)).centred(sites.bundle)
            some = np.random.default_rng(0).random(len(asks)) < 500 / asks.sum()
            asking = queries.part(asks & some)
            true = asking.identities[:, None] == gallery.identities
            kept = ~(true & (asking.cameras[:, None] == gallery.cameras))
            alone = Scorer(sites.bundle, whole.adaptation)
            cases = (alone, asking), (whole, without_cameras(asking)), (whole, asking)
            for outcomes, (scorer, told) in zip(figures, cases, strict=True):
                scores = score(
                    scorer, *(each.adapted(scorer).descriptors for each in (told, gallery))
                )
                outcomes += filter(None, judge_rows(scores, true, kept=kept))
        shown = [f"{f.mean_ap:.1f} / {f.cmc[0]:.1f}" for f in map(Figures.of, figures)]
        rows.append((site[0], *shown))
    header = "The gallery's mean", "Cameras' means, query names none", "Query names its camera"
    return table(("mAP / rank-1", *header), *rows)


def person_table(sites):
    def in_rgb(trial):
        return sites.views([*trial.queries, *trial.gallery], RGB, real=True)

    groups = {
        f"{name}, RGB": in_rgb(trial)
        for name, trial in (sites.market, sites.pku, sites.street, sites.thermal)
    }
    name, trial = sites.thermal
    groups[f"{name}, real thermal"] = sites.views(trial.queries, TI, real=True)
    name, trial = sites.pku
    groups[f"{name}, simulated NI"] = sites.views(trial.queries, NI)
    for name in () if sites.validation else ("GRID", "KAIST"):
        groups[f"{name}, RGB (validation)"] = in_rgb(sites.read(f"validation/{name.lower()}"))
    for modality in () if sites.validation else ("rgb", "ti"):
        files = sorted((sites.sets / "test/scenery" / modality).iterdir())
        records = [Record(each.stem, "", {modality: each}) for each in files]
        groups[f"Scenery, {modality.upper()}"] = sites.views(records, (modality,))
    empty = {
        name: [bool(sites.describer.descriptor(view).empty) for view in set(views)]
        for name, views in groups.items()
    }
    rows = [(name, len(own), f"{percent(own):.1f}%") for name, own in empty.items()]
    return table(("Crops", "Count", "Taken to show no person"), *rows)


def plot(results, path):
    figure = Figure(figsize=(4.5 * len(results) + 4, 4.2), layout="constrained")
    claimed = np.geomspace(1e-3, 0.3, 25)
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (model, rows) in zip(panels, results.items(), strict=True):
        axes.plot(claimed, claimed, "k", linewidth=2, label="Exactly honest")
        for number, (name, outcomes) in enumerate(rows.items()):
            seen = [outcomes.rates(rate)[0] / 100 or np.nan for rate in claimed]
            axes.plot(claimed, seen, "--" if number >= 10 else "-", linewidth=1, label=name)
        axes.set(xscale="log", yscale="log", title=model, ylim=(1e-4, 1))
        axes.set(xlabel="stranger_chance", ylabel="Share of strangers at or below it")
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", fontsize=7)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path)
    parser.add_argument("--model", type=Path, nargs="+", action="extend")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--plot", type=Path, help="by default beside the model card, if reporting")
    given, results = parser.parse_args(), {}
    for model in given.model or [None]:
        sites = Sites(Bundle.open(locate(model)), given.sets, given.validation)
        rows = results[sites.bundle.label] = verdicts(sites)
        tables = verdict_table(rows), camera_table(sites), person_table(sites)
        print(f"## {sites.bundle.label}", *tables, "", sep="\n\n", flush=True)
    if given.plot or not given.validation:
        plot(results, given.plot or PLOT)


if __name__ == "__main__":
    main()
