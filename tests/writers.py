"""Clients that write until the service fails, and know what it must then hold."""

import random
from collections import Counter
from contextlib import suppress
from itertools import count

import httpx

from tests.figures import crop

CROP = crop(0)


class Writer:
    """Makes mixed writes to identities of its own, and knows what each may have left."""

    def __init__(self, number):
        self.prefix, self.rng, self.names = f"w{number}-", random.Random(number), count()
        self.counts, self.if_it_landed, self.acknowledged = Counter(), Counter(), 0

    def write_until_failure(self, api):
        with suppress(httpx.TransportError):
            while True:
                self.if_it_landed, method, path, options = self.plan()
                reply = api.request(method, path, **options)
                if reply.status_code == 503:
                    return
                assert reply.is_success, reply.text
                self.counts, self.acknowledged = self.if_it_landed, self.acknowledged + 1

    def plan(self):
        after, fresh = self.counts.copy(), f"{self.prefix}{next(self.names)}"
        kind = self.rng.choice(["enrol"] * 5 + ["erase", "merge", "rename"])
        if kind == "enrol" or len(after) < 2:
            name = self.rng.choice([fresh, fresh, *list(after)[:2]])
            after[name] += 1
            return after, "POST", "/gallery", {"files": {"rgb": CROP}, "data": {"identity": name}}
        name, other = self.rng.sample(sorted(after), 2)
        moved, path = after.pop(name), f"/identities/{name}"
        if kind == "erase":
            return after, "DELETE", path, {}
        if kind == "merge":
            return (
                after + Counter({other: moved}),
                "POST",
                f"{path}/merge",
                {"json": {"into": other}},
            )
        return after + Counter({fresh: moved}), "PATCH", path, {"json": {"identity": fresh}}

    def check(self, stored):
        own = Counter({name: n for name, n in stored.items() if name.startswith(self.prefix)})
        assert own in (self.counts, self.if_it_landed)
        self.counts = self.if_it_landed = own
