"""A throw-away gallery of drawn figures, for a first look."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from trispectra.access.callers import Caller
from trispectra.access.keys import new_secret
from trispectra.api.server import serve
from trispectra.demo.figures import crop
from trispectra.domain.times import now
from trispectra.gallery.enrolment import Labels
from trispectra.inference.decoding import Upload
from trispectra.operations.service import Service
from trispectra.process.settings import DeviceChoice, Settings
from trispectra_models.crops import Sensor
from trispectra_models.modalities import MODALITIES, ModalitySet

_FIGURES, _ASKED, _STRANGER = 30, 7, 99
_CAMERAS: dict[str, ModalitySet] = {"gate": MODALITIES, "hall": ("rgb",), "yard": ("ni", "ti")}
_MINUTE = 60_000_000

_GUIDE = """
The demo holds {figures} drawn figures, not real people, and is erased when you press Ctrl+C.

Open the console, and drop in a file from {queries}:
  {url}/#key={key}

Or, in another terminal:
  export TRISPECTRA_URL={url} TRISPECTRA_KEY={key}
  trispectra query --rgb {queries}/figure-07-rgb.png
  trispectra query --ni {queries}/figure-07-ni.png --ti {queries}/figure-07-ti.png
  trispectra query --rgb {queries}/stranger-rgb.png
"""


def run_demo(port: int, device: DeviceChoice) -> None:
    with TemporaryDirectory(prefix="trispectra-demo-") as folder:
        queries, key = Path(folder, "queries"), new_secret()
        queries.mkdir()
        for name, figure in ((f"figure-{_ASKED:02}", _ASKED), ("stranger", _STRANGER)):
            for modality in MODALITIES:
                (queries / f"{name}-{modality}.png").write_bytes(crop(figure, modality, view=9))
        # Built without reading the environment, which may name a real gallery.
        settings = Settings.model_construct(
            port=port,
            device=device,
            data=Path(folder, "data"),
            admin_key=SecretStr(key),
            log_level="warning",
            notice="Demo: these are drawn figures, not real people. Nothing here is kept.",
        )

        async def prepare(service: Service, url: str) -> None:
            for figure, view in product(range(1, _FIGURES + 1), reversed(range(len(_CAMERAS)))):
                await _enrol(service, figure, view)
            print(_GUIDE.format(figures=_FIGURES, url=url, key=key, queries=queries), flush=True)

        serve(settings, prepare)


async def _enrol(service: Service, figure: int, view: int) -> None:
    camera, modalities = list(_CAMERAS.items())[view]
    upload = Upload({each: [(crop(figure, each, view), None)] for each in modalities}, Sensor())
    seen = now() - (600 - 190 * view - 5 * figure) * _MINUTE
    await service.sightings.enrol(
        Caller(), upload, Labels(f"figure-{figure:02}", camera, seen, '{"drawn":true}')
    )
