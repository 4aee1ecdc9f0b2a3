"""Random histories of the whole service, against a gallery kept in a dict."""

from contextlib import ExitStack
from functools import partial
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from tests.figures import crops
from tests.serving import FAST, in_thread
from trispectra.search.faiss.index import LocalIndex, Sizes
from trispectra_models.modalities import MODALITY_SETS

START = 10**9
names = st.sampled_from(["a", "b", "c", "crowd 100", "crowd 101"])
cameras, times = st.sampled_from("xyz"), st.integers(START + 1, START + 6)
people, sets = st.integers(0, 5), st.sampled_from(MODALITY_SETS)


class Gallery(RuleBasedStateMachine):
    def __init__(self, start, centrings):
        super().__init__()
        self.start, self.stack, self.model = start, ExitStack(), {}
        self.centrings, self.strangers = centrings, count(100)
        self.restart()

    def teardown(self):
        self.stack.close()

    @rule()
    def restart(self):
        self.stack.close()
        self.api = self.stack.enter_context(self.start())

    @rule(batch=st.lists(st.tuples(names, people, sets, cameras, times), min_size=1, max_size=5))
    def enrol(self, batch):
        for name, person, modalities, camera, time in batch:
            files = crops(person, modalities)
            stored = self.api.enrol(name, files, camera=camera, captured_at=time)
            self.model[stored["id"]] = [name, *self.describe(files), camera, time]

    def describe(self, files):
        """A modality in which the model sees no person is left out."""
        reply = self.api.ok("POST", "/embed", files=files)
        return tuple(reply["modalities"]), np.float32(reply["embedding"])

    @rule(size=st.integers(4, 14), modalities=sets, camera=cameras)
    def enrol_a_crowd(self, size, modalities, camera):
        """A dozen identities start the centring, and each further quarter moves the centres."""
        crowd = islice(self.strangers, size)
        self.enrol([(f"crowd {n}", n, modalities, camera, START + 1 + n % 6) for n in crowd])
        self.search(0, modalities, 6, set(), START)

    @precondition(lambda self: self.model)
    @rule(data=st.data(), target_name=st.none() | names)
    def erase_or_move_a_sighting(self, data, target_name):
        sighting = data.draw(st.sampled_from(sorted(self.model)))
        if target_name:
            self.api.ok("PATCH", f"/gallery/{sighting}", json={"identity": target_name})
            self.model[sighting][0] = target_name
        else:
            self.api.ok("DELETE", f"/gallery/{sighting}")
            del self.model[sighting]

    @rule(name=names)
    def erase_an_identity(self, name):
        kept = {n: entry for n, entry in self.model.items() if entry[0] != name}
        assert self.api.delete(f"/identities/{name}").is_success == (kept != self.model)
        self.model = kept

    @rule(name=names, into=names)
    def merge(self, name, into):
        possible = name != into and {name, into} <= {entry[0] for entry in self.model.values()}
        assert (
            self.api.post(f"/identities/{name}/merge", json={"into": into}).is_success == possible
        )
        for entry in self.model.values():
            if possible and entry[0] == name:
                entry[0] = into

    @rule(person=people, query=sets, k=st.integers(1, 6), seen=st.sets(cameras), since=times)
    def search(self, person, query, k, seen, since):
        files, best = crops(person, query, 1), {}
        (query, embedding), scorer = self.describe(files), self.api.service.cache.scorer
        vector = scorer.adapt(embedding, query)
        self.centrings.add(str(scorer.adaptation.centres))
        for name, enrolled, stored, camera, time in self.model.values():
            if time >= since and (not seen or camera in seen):
                gain, offset = scorer.rescaling(query, enrolled)
                adapted = scorer.adapt(np.float32(np.float16(stored)), enrolled, [camera])
                score = gain * scorer.cosines(vector, query, adapted, enrolled) + offset
                best[name] = max(min(score, 1), best.get(name, -1))
        matches = self.api.ask(files, k=k, camera=sorted(seen), since=since)["matches"]
        scores = [match["score"] for match in matches]
        assert scores == pytest.approx(sorted(best.values(), reverse=True)[:k], abs=3e-3)
        assert scores == pytest.approx([best[match["identity"]] for match in matches], abs=3e-3)
        listed = {each["id"]: each["identity"] for each in self.api.pages("/gallery")}
        assert listed == {n: entry[0] for n, entry in self.model.items()}


@pytest.mark.contract
@pytest.mark.usefixtures("data")
def test_any_history_equals_brute_force(tmp_path, device, store, monkeypatch, request):
    """Each store gets histories of its own."""
    small = Sizes(filed=2, segment=3)
    monkeypatch.setattr(
        "trispectra.operations.service.LocalIndex", partial(LocalIndex, sizes=small)
    )
    folders, centrings = (tmp_path / str(n) for n in count()), set()
    start = partial(in_thread, model=FAST, device=device)
    run_state_machine_as_test(
        seed(request.node.name)(
            lambda: Gallery(partial(start, next(folders), **store()), centrings)
        ),
        settings=settings(max_examples=3, stateful_step_count=30),
    )
    assert len(centrings) > 3, "the histories must search both before and after centres move"
