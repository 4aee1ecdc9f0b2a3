"""Drawn figures, saved in the folder layouts of the real data sets."""

from itertools import product

from tests.figures import draw


def _save(path, person, modality, view):
    path.parent.mkdir(parents=True, exist_ok=True)
    draw(person, modality, view).save(path)


def market1501(root):
    for person, view in product(range(1, 9), range(4)):
        part = "bounding_box_train" if person < 6 else "bounding_box_test" if view else "query"
        _save(
            root / part / f"{person:04d}_c{view % 2 + 1}s1_{view:06d}_00.jpg", person, "rgb", view
        )
    for n, name in enumerate(
        ["-1_c1s1_000001_00.jpg", "0000_c1s1_000001_00.JPG", "0008_c3s1_9_0.jpg.jpg"]
    ):
        _save(root / "bounding_box_test" / name, [90, 91, 8][n], "rgb", 9)
    (root / "query/Thumbs.db").write_bytes(b"stray")
    (root / "query/._0006_c1s1_000000_00.jpg").write_bytes(b"stray")
    return root


def rgbnt201(root, train=6, test=3, views=4):
    for person, view, modality in product(range(train + test), range(views), ("rgb", "ni", "ti")):
        name = f"{person:06d}_cam{view % 2 + 1}_0_{view:02d}.jpg"
        parts = ["test"] if person >= train else ["train_171", "train_141"][: 1 + (person < 4)]
        for part in parts:
            _save(root / part / modality.upper() / name, person, modality, view)
    return root


def sysu_mm01(root):
    for person, camera, shot in product(range(1, 9), range(1, 7), range(2)):
        modality = "ni" if camera in (3, 6) else "rgb"
        _save(
            root / f"cam{camera}/{person:04d}/{shot + 1:04d}.jpg",
            person,
            modality,
            camera * 2 + shot,
        )
    (root / "exp").mkdir()
    for part, people in {"train": "1,2,3,4", "val": "5", "test": "6,7,8\r\n"}.items():
        (root / f"exp/{part}_id.txt").write_text(people)
    return root


def regdb(root):
    (root / "idx").mkdir(parents=True)
    for folder, modality in (("Visible", "rgb"), ("Thermal", "ti")):
        for person, view in product(range(1, 7), range(2)):
            _save(root / f"{folder}/{person}/m_{view}.bmp", person, modality, view)
        for trial, part in product((1, 2), ("train", "test")):
            people = range(1, 4) if (trial == 1) == (part == "train") else range(4, 7)
            # The labels restart in each list, and here run backwards in the thermal ones.
            order = enumerate(people if modality == "rgb" else reversed(people))
            lines = [f"{folder}/{p}/m_{view}.bmp {n}\n" for n, p in order for view in range(2)]
            (root / f"idx/{part}_{folder.lower()}_{trial}.txt").write_text("".join(lines))
    return root


def site(root, people=range(5)):
    for person in people:
        for view, modalities in enumerate([["rgb", "ti"], ["ni"], ["rgb"], ["ni", "ti"]]):
            for modality in modalities:
                name = (
                    f"{['gate', 'yard'][view // 2]}_{view}.{'PNG' if modality == 'ti' else 'jpg'}"
                )
                _save(root / f"Person {person}" / modality / name, person, modality, view)
    return root
