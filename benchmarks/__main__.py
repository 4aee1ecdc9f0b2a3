"""Measure Trispectra and its peers in turns, and write the figures into docs/benchmarks.md."""

import os
import re
import tempfile
from pathlib import Path

import click

from benchmarks import million, operations, replicas, small
from benchmarks.bench import Bench

ROOT = Path(__file__).parents[1]
SECTIONS = {"small": small, "million": million, "operations": operations, "replicas": replicas}


@click.command()
@click.argument("market", type=click.Path(exists=True, path_type=Path))
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@click.option("--only", type=click.Choice(list(SECTIONS)), multiple=True)
def main(market, device, only):
    """MARKET is Market-1501's folder. CUDA figures are printed, and leave the page as it is."""
    os.environ["PYTHONPATH"] = str(ROOT)
    page = ROOT / "docs/benchmarks.md"
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(market.resolve(), Path(folder), device)
        for name in only or SECTIONS:
            print(figures := SECTIONS[name].run(bench), end="\n\n", flush=True)
            if device == "cpu":
                between = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
                page.write_text(between.sub(f"{figures}\n", page.read_text(), count=1))


main()
