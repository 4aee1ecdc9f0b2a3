"""Name the people on one camera, from a tracker's boxes.

    python examples/from_tracker.py FRAMES TRACKS CAMERA

FRAMES is a folder of images in order, and TRACKS is in the MOTChallenge format that most trackers
write: frame (from 1), track, left, top, width, height. A track that matches nobody is enrolled.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

from trispectra.client import Boxed, Client, ServiceError

FRAMES_SENT = 8


def main(folder, tracks_file, camera):
    frames, tracks = sorted(Path(folder).iterdir()), defaultdict(list)
    with Path(tracks_file).open(encoding="utf-8-sig") as lines:
        for frame, track, *box in filter(None, csv.reader(lines)):
            # With OpenCV, pass the frame's array in place of its path, and channels="bgr".
            tracks[track].append(Boxed(frames[int(frame) - 1], tuple(map(float, box[:4]))))

    with Client() as client:
        for track, boxes in tracks.items():
            spread = boxes[:: -(-len(boxes) // FRAMES_SENT)]
            try:
                answer = client.query(rgb=spread, k=1, source_camera=camera)
            except ServiceError as error:
                if error.status != 422:
                    raise
                print(f"track {track}: {error}")
                continue
            if answer.verdict == "match":
                print(f"track {track}: likely {answer.matches[0].identity}")
            else:
                enrolled = client.enrol(f"{camera}-{track}", rgb=spread, camera=camera)
                print(f"track {track}: enrolled as {enrolled.identity}")


if __name__ == "__main__":
    main(*sys.argv[1:])
