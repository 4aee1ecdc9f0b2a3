"""The RGB sets, whose crops only need linking into plain folders."""

import zlib
from pathlib import PurePosixPath

PETA_TRAINING = {"3DPeS": "3dpes", "CAVIAR4REID": "caviar", "SARC3D": "sarc3d"}


def link(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(source)


def market1501(sources, out):
    for part in ("train", "test"):
        link(sources / "market1501/Market-1501-v15.09.15", out / part / "market1501")


def cuhk(sources, out):
    """CUHK03's `detected` and `labeled` crops show the same people, and `val` numbers anew."""
    root = sources / "CUHK03_dataset"
    for boxes in ("detected", "labeled"):
        for part in ("train", "val"):
            for file in (root / boxes / part).glob("*.jpg"):
                person, view = file.stem.split("_")
                name = f"{part}-{person}/c{int(view) // 5}_{boxes}{view}.jpg"
                link(file, out / "train/cuhk03" / name)
    for file in (root / "CUHK01/campus").glob("*.png"):
        person, view = file.stem[:4], int(file.stem[4:])
        link(file, out / f"train/cuhk01/{person}/c{(view - 1) // 2}_{view}.png")


def ward(sources, out):
    for file in (sources / "CVPR2012/toolbox/Datasets/WARD").glob("*.png"):
        person, camera, frame = file.stem[:4], file.stem[4:8], file.stem[8:]
        link(file, out / f"train/ward/{person}/{camera}_{frame}.png")


def peta(sources, out):
    """PETA renamed the files of its parts. Parts that are not named here are left alone."""
    images = sources / "Pedistrian_Attribute_Recognition/dataset/peta/images"
    for line in (sources / "upar_challenge/peta_file_mapping.txt").read_text().splitlines():
        original, renamed = map(PurePosixPath, line.rsplit(",", 1))
        part, file = original.parts[2], images / renamed.name
        person, _, view = original.stem.partition("_")
        if part in PETA_TRAINING:
            link(file, out / f"train/{PETA_TRAINING[part]}/{person}/{view}.png")
        elif part in ("CUHK", "MIT"):
            link(file, out / "unlabelled/peta" / file.name)
        elif part == "GRID":
            asks = int(person) <= 250 and int(file.stem) % 2 == 0
            side = "query" if asks else "gallery"
            link(file, out / f"validation/grid/{side}/{person}/{side}_{view}.png")
        elif part == "PRID" and (view == "b" or int(person) <= 200):
            side = "query" if view == "a" else "gallery"
            link(file, out / f"test/prid/{side}/{person}/{view}_0.png")


def pku(sources, out):
    root = sources / "Person_Re-Identification/data"
    for file in [*root.glob("train/*/*.png"), *root.glob("val/all_imgs/*/*.png")]:
        site = "test/pku-odd" if int(file.parent.name) % 2 else "validation/pku-even"
        side = "query" if file.name.startswith("01") else "gallery"
        link(file, out / site / side / file.parent.name / file.name)


def inria(sources, out):
    """A tenth of the photographs that show nobody are kept to score the person check on."""
    root = sources / "human-detector/data/images"
    for file in (root / "pos_person").glob("*.png"):
        link(file, out / "unlabelled/inria" / file.name)
    for file in (root / "neg_person").iterdir():
        photograph = file.stem.partition("_")[0].rstrip("abcdefghij")
        kept = zlib.crc32(photograph.encode()) % 10 == 0
        link(file, out / ("test/scenery" if kept else "scenery") / "rgb" / file.name)
