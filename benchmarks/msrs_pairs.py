"""Cut the people out of MSRS's aligned RGB and thermal frames, into plain folders.

python -m benchmarks.msrs_pairs FRAMES BOXES OUT

FRAMES holds ir/ and vi/, and BOXES a YOLO file for each frame. MSRS names nobody, so each box
becomes an identity of its own. An RGB crop that is nearly black is left out.
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from trispectra_models.crops import MIN_SIDE, cut_crop

LOWEST, DARKEST = 48, 20
STRETCH, GAP = 100, 8


def split_of(frame):
    """Frames are numbered along the drive. Every fourth stretch is held back, behind a gap."""
    near = {(frame + step) // STRETCH % 4 == 3 for step in (-GAP, 0, GAP)}
    return "test" if frame // STRETCH % 4 == 3 else None if True in near else "train"


def main(frames, boxes, out):
    for visible in sorted((frames / "vi").glob("*.png")):
        labels, split = boxes / f"{visible.stem}.txt", split_of(int(visible.stem[:-1]))
        if not split or not labels.exists():
            continue
        with Image.open(visible) as image:
            across, down = image.size
        for number, line in enumerate(labels.read_text().splitlines()):
            kind, x, y, width, height = map(float, line.split())
            if kind or height * down < LOWEST:
                continue
            # The boxes are tight, and a detector's crops of people have a margin.
            height *= down * 1.1
            width = max(width * across * 1.1, height * 0.4, MIN_SIDE)
            box = x * across - width / 2, y * down - height / 2, width, height
            for modality, source in (("rgb", visible), ("ti", frames / "ir" / visible.name)):
                path = out / split / f"{visible.stem}-{number}" / modality / f"{modality}_0.png"
                crop = cut_crop(source.read_bytes(), modality, box)
                if modality == "ti" or np.median(Image.open(io.BytesIO(crop))) >= DARKEST:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(crop)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
