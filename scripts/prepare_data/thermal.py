"""The real thermal sets, which come as whole frames and name nobody."""

from itertools import islice

import av
import numpy as np
from PIL import Image

from scripts.prepare_data.detection import SURE, detect, follow, overlaps
from trispectra.footage.detector import with_margin
from trispectra_models.crops import cut_image, lossless
from trispectra_models.errors import InputError

LOWEST, DARKEST = 48, 20
STRETCH, GAP = 100, 8
FRAME_STEP, MOST_FRAMES = 8, 16
VALIDATION_CLIPS = ("0111_1803", "0112_1732", "0114_1537", "1207_1712")
EMPTY_CLIP = "0117_1620"
"""The detector takes its fence and its parked scooters for people."""
SMOKY_CLIP = "0118_1803"
"""Its people show in thermal alone."""


def msrs(sources, out):
    """Each public box becomes an identity of its own."""
    pairs, labels = sources / "my-seafusion/datasets/test_imgs", sources / "MSRS-detection-label"
    alone = sources / "SPGFusion/MSRS/Infrared/train/MSRS"
    for part, folder in (("test", pairs / "ir"), ("train", alone)):
        for file in sorted(folder.glob("*.png")):
            if not (split := _msrs_split(int(file.stem[:-1]))):
                continue
            frames = {"ti": Image.open(file)}
            if part == "test":
                frames["rgb"] = Image.open(pairs / "vi" / file.name)
            boxes = _yolo_people(labels / "infrared" / part / f"{file.stem}.txt", frames["ti"].size)
            scenery = out / ("scenery" if split == "train" else "test/scenery")
            _save_scenery(frames, boxes, scenery, f"msrs-{file.stem}")
            for number, box in boxes.items():
                person, crops = f"{file.stem}-{number}", _cut(frames, box)
                if split == "train":
                    _save(crops, out / "train/msrs" / person, f"{file.stem}_0")
                elif part == "test":
                    _save_apart(crops, out / "test/msrs/test" / person)


def kaist(sources, out):
    files = sorted((sources / "Double-YOLO-Kaist/imgs/ori").glob("*_lwir.jpg"))
    detections = detect(map(Image.open, files), out / "detections/kaist.json")
    for file, rows in zip(files, detections, strict=True):
        visible = file.with_name(file.name.replace("lwir", "visible"))
        frames = {"ti": Image.open(file), "rgb": Image.open(visible)}
        for number, box in enumerate(rows[rows[:, 4] >= SURE, :4]):
            _save_apart(_cut(frames, box), out / f"validation/kaist/test/{file.stem}-{number}")


def m3svd(sources, out):
    """Each track becomes an identity.

    In a validation clip, its start asks for its end, and in `m3svd-pairs` thermal asks for RGB.
    """
    for file in sorted((sources / "M3SVD/Video/test/infrared").glob("*.mp4")):
        if file.stem == EMPTY_CLIP:
            continue
        clip, visible = file.stem.replace("_", "-"), file.parents[1] / "visible" / file.name
        films = {"ti": _frames(file)}
        if visible.exists() and file.stem != SMOKY_CLIP:
            films["rgb"] = _frames(visible)
        frames = [dict(zip(films, each, strict=True)) for each in zip(*films.values(), strict=True)]
        detections = detect(films["ti"], out / f"detections/{file.stem}.json")
        validates = file.stem in VALIDATION_CLIPS
        for number, track in enumerate(follow(detections)):
            clear = [n for n, box in track.items() if _stands_clear(box, detections[n])]
            person = f"{clip}-{number}"
            if validates and len(clear) >= 6:
                for side, ends in (("query", clear[:2]), ("gallery", clear[-2:])):
                    for n in ends:
                        crops = _cut({"ti": frames[n]["ti"]}, track[n])
                        _save(crops, out / "validation/m3svd" / side / person, f"{side}_{n}")
            if validates and len(clear) >= 3:
                for n in _spread(clear, 3):
                    crops = _cut(frames[n], track[n])
                    _save_apart(crops, out / "validation/m3svd-pairs/test" / person, n)
            elif len(clear) >= 3:
                for n in _spread(clear, MOST_FRAMES):
                    _save(_cut(frames[n], track[n]), out / "train/m3svd" / person, f"{clip}_{n}")
        for n in range(0, 0 if validates else len(frames), 4):
            boxes = dict(enumerate(detections[n][:, :4]))
            _save_scenery(frames[n], boxes, out / "scenery", f"m3svd-{clip}-{n}")


def _spread(frames, most):
    return frames[:: -(-len(frames) // most)]


def _msrs_split(frame):
    """Frames are numbered along the drive. Every fourth stretch is held back, behind a gap."""
    near = {(frame + step) // STRETCH % 4 == 3 for step in (-GAP, 0, GAP)}
    return "test" if frame // STRETCH % 4 == 3 else None if True in near else "train"


def _yolo_people(labels, size):
    """By their lines' numbers, the corners of a label file's people."""
    rows = [np.array(line.split(), float) for line in labels.read_text().splitlines()]
    return {
        number: np.r_[row[1:3] - row[3:] / 2, row[1:3] + row[3:] / 2] * np.tile(size, 2)
        for number, row in enumerate(rows)
        if row[0] == 0
    }


def _frames(file):
    with av.open(file) as video:
        return [frame.to_image() for frame in islice(video.decode(video=0), 0, None, FRAME_STEP)]


def _stands_clear(box, rows):
    """Upright, tall enough to recognise, and not mostly behind another person."""
    width, height = box[2:] - box[:2]
    crowded = (overlaps(box, rows[rows[:, 4] >= SURE, :4]) > 0.3).sum() > 1
    return height >= max(LOWEST, 1.6 * width) and not crowded


def _cut(frames, box):
    """The crops of a person who is tall enough, less an RGB crop that is nearly black."""
    if box[3] - box[1] < LOWEST:
        return {}
    try:
        crops = {name: cut_image(frame, name, with_margin(box)) for name, frame in frames.items()}
    except InputError:  # The box lies mostly off the frame.
        return {}
    return {m: crop for m, crop in crops.items() if m == "ti" or np.median(crop) >= DARKEST}


def _save(crops, folder, name):
    for modality, crop in crops.items():
        (folder / modality).mkdir(parents=True, exist_ok=True)
        (folder / modality / f"{name}.png").write_bytes(lossless(crop))


def _save_apart(crops, folder, frame=0):
    """As if from two cameras, so that one modality can ask for the other."""
    for modality, crop in crops.items():
        _save({modality: crop}, folder, f"{modality}_{frame}")


def _save_scenery(frames, people, folder, name):
    """A person-shaped box somewhere in the frame, unless it touches a person."""
    rng, size = np.random.default_rng(list(name.encode())), np.array(frames["ti"].size)
    extent = rng.uniform(60, 240) * np.array([0.4, 1])
    corner = rng.uniform(0, size - extent)
    box = np.r_[corner, corner + extent]
    if not overlaps(box, list(people.values())).any():
        _save(_cut(frames, box), folder, name)
