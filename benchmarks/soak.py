"""Memory over 200,000 mixed requests, on a gallery whose size holds steady."""

import random
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.load import resident_megabytes, send_all, wire
from tests.figures import crops
from tests.serving import in_process
from trispectra_models.modalities import MODALITY_SETS

ROUNDS, A_ROUND = 100, 2000


def main():
    rng, statuses = random.Random(0), Counter()
    files = [crops(n, MODALITY_SETS[n % 7]) for n in range(70)]
    with (
        tempfile.TemporaryDirectory() as folder,
        in_process(Path(folder, "data"), model="fast") as api,
    ):
        api.enrol_people(500)
        repeated = [wire(api, "POST", "/query", files=each) for each in files] * 6
        repeated += [wire(api, "POST", "/embed", files=each) for each in files] * 2
        repeated += [wire(api, "POST", "/query", files={"ti": b"no image"})] * 200
        repeated += [wire(api, "POST", "/query", data={"sighting": n}) for n in range(1, 241)]
        repeated += [wire(api, "GET", f"/gallery/{n}/thumbnail") for n in range(1, 201)]
        repeated += [wire(api, "GET", f"/identities/p{n}") for n in range(400)]
        for number in range(ROUNDS):
            requests = list(repeated)
            for n in range((A_ROUND - len(repeated)) // 2):
                fields = {"identity": f"{number}-{n}", "camera": f"c{n}"}
                requests.append(wire(api, "POST", "/gallery", files=files[n % 70], data=fields))
                requests.append(wire(api, "DELETE", f"/identities/{number - 1}-{n}"))
            rng.shuffle(requests)
            statuses.update(status for status, _ in send_all(api, requests, 8).replies)
            if number % 10 == 9:
                print(
                    f"{statuses.total():>7} requests: {resident_megabytes(api):.0f} MB", flush=True
                )
    print("Statuses:", dict(statuses))


if __name__ == "__main__":
    main()
