"""The blocks of a descriptor, and which of them two sightings are compared on."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveInt

from trispectra_models.modalities import MODALITIES, MODALITY_SETS, ModalitySet

Floats = NDArray[np.float32]


class Block(BaseModel):
    """A run of dimensions that is normalised on its own."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    size: PositiveInt
    needs: ModalitySet = ()
    """A sighting has the block if it has all of these. A block that needs none is *shared*."""
    prefers: ModalitySet = ()
    """What a shared block is about. In a sighting without these, it is a guess from the others."""


class Layout:
    """Builds descriptors from a network's output, and queries from descriptors.

    A descriptor joins the blocks that its modality set has, each of the same length, into a unit
    vector. The cosine of two sightings is the mean cosine of the blocks they are compared on.
    """

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = tuple(blocks)
        self._spans = {each: _spans(self.blocks_of(each)) for each in MODALITY_SETS}
        self._compared = {
            (query, enrolled): self._choose(query, enrolled)
            for query, enrolled in product(MODALITY_SETS, repeat=2)
        }

    def blocks_of(self, modalities: ModalitySet) -> list[Block]:
        return [block for block in self.blocks if set(block.needs) <= set(modalities)]

    def size(self, modalities: ModalitySet) -> int:
        return sum(block.size for block in self.spans(modalities))

    def spans(self, modalities: ModalitySet) -> dict[Block, slice]:
        """Where each block lies in a descriptor of `modalities`."""
        return self._spans[modalities]

    def compared(self, query: ModalitySet, enrolled: ModalitySet) -> list[Block]:
        """The blocks that decide between two sets; none if the model cannot compare them."""
        return self._compared[query, enrolled]

    def _choose(self, query: ModalitySet, enrolled: ModalitySet) -> list[Block]:
        common = [block for block in self.blocks_of(query) if block in self.blocks_of(enrolled)]
        # A shared block mixes all that was sent, so between unlike sets it differs even for the
        # very same crop. It yields to the blocks that both sides made from the same modalities.
        both = set(query) & set(enrolled)
        own = [
            each for each in common if each.needs or (each.prefers and both >= set(each.prefers))
        ]
        return own if own and query != enrolled else common

    def descriptors(self, output: Floats, modalities: ModalitySet) -> Floats:
        """Keep and normalise the blocks that `modalities` has, along the last axis of `output`."""
        spans = self.spans(MODALITIES)
        return join([output[..., spans[block]] for block in self.spans(modalities)])

    def probes(self, descriptors: Floats, query: ModalitySet, enrolled: ModalitySet) -> Floats:
        """Rewrite queries so that their inner product with `enrolled` descriptors is the cosine."""
        if query == enrolled:
            return descriptors
        source, target = self.spans(query), self.spans(enrolled)
        compared = self.compared(query, enrolled)
        probes = np.zeros((*descriptors.shape[:-1], self.size(enrolled)), np.float32)
        for block in compared:
            weight = (len(source) * len(target)) ** 0.5 / len(compared)
            probes[..., target[block]] = descriptors[..., source[block]] * weight
        return probes


def join(blocks: Sequence[Floats]) -> Floats:
    """Give the blocks one length, and make a unit vector of them."""
    lengths = [np.sqrt(len(blocks) * np.vecdot(each, each) + 1e-24) for each in blocks]
    units = [each / length[..., None] for each, length in zip(blocks, lengths, strict=True)]
    return np.concatenate(units, axis=-1, dtype=np.float32)


def _spans(blocks: Sequence[Block]) -> dict[Block, slice]:
    spans, start = {}, 0
    for block in blocks:
        spans[block] = slice(start, start + block.size)
        start += block.size
    return spans
