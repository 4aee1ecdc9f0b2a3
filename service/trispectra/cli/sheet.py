"""A contact sheet: the query's crops, then a row for each identity found."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from trispectra.client import Client, ServiceError
from trispectra.client.crops import as_files
from trispectra.domain.limits import SIGHTINGS_SHOWN
from trispectra.schemas import Answer
from trispectra_models.crops import Sensor, read_crop
from trispectra_models.errors import InputError
from trispectra_models.modalities import MODALITIES

_HEIGHT, _WIDTH, _GAP, _CAPTION = 192, 96, 12, 28
_MOST_ROWS = 60
_ACROSS = 3
_CELL = SIGHTINGS_SHOWN * (_WIDTH + 4) + _GAP, _HEIGHT + _CAPTION + _GAP


def write_sheet(
    path: Path, client: Client, sent: dict[str, Any], sighting: int | None, answer: Answer
) -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise InputError("--sheet", "name a .png, .jpg or .webp file")
    asked = _stored(client, [sighting]) if sighting else _sent(sent)
    cells = [(f"Query: {answer.verdict.replace('_', ' ')}", asked)]
    for rank, match in enumerate(answer.matches[:_MOST_ROWS], 1):
        caption = f"{rank}.  score {match.score:.3f}  {match.identity[:32]}"
        cells.append((caption, _stored(client, [each.id for each in match.sightings])))
    across, down = min(_ACROSS, len(cells)), -(-len(cells) // _ACROSS)
    sheet = Image.new("RGB", (_GAP + across * _CELL[0], _GAP + down * _CELL[1]), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for number, (caption, pictures) in enumerate(cells):
        left, top = _GAP + number % _ACROSS * _CELL[0], _GAP + number // _ACROSS * _CELL[1]
        pen.text((left, top + 4), caption, "black", font)
        for place, picture in enumerate(pictures):
            sheet.paste(picture, (left + place * (_WIDTH + 4), top + _CAPTION))
    sheet.save(path)


def _sent(sent: dict[str, Any]) -> list[Image.Image]:
    sensor, pictures = Sensor(sent["ti_polarity"] or "white-hot", sent["ti_palette"] or "auto"), []
    for modality in MODALITIES:
        for file in as_files(sent[modality][:1], modality, None):
            with suppress(InputError):  # The service has left it out too.
                pictures.append(
                    Image.fromarray(read_crop(file, modality, (_HEIGHT, _WIDTH), sensor))
                )
    return pictures


def _stored(client: Client, ids: list[int]) -> list[Image.Image]:
    pictures: list[Image.Image] = []
    for sighting_id in ids:
        try:
            pictures.append(Image.open(io.BytesIO(client.thumbnail(sighting_id))))
        except ServiceError as error:
            if error.code != "not_found":  # No crop was kept.
                raise
    return pictures
