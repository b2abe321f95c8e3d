"""Applying a compressor, built in or the user's, to the senders of a tile."""

from typing import Any

import numpy as np

from distlangevin.arrays import Bytes, Flags, Floats, Integers
from distlangevin.engine.block import Block
from distlangevin.engine.compressor import Compressor
from distlangevin.engine.link.codecs import Codec, Terms, codec
from distlangevin.engine.link.senders import Senders
from distlangevin.engine.settings import Communication
from distlangevin.jit.bind import FIRST, LAST, STEP, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.views import View
from distlangevin.noise import Stream, noise
from distlangevin.tracing.nodes import SCALAR


class CompiledCoding:
    def __init__(self, chosen: Codec, senders: Senders) -> None:
        self.codec, self.senders, self.size = chosen, senders, chosen.size

    def encoder(self, speaks: Flags, values: View, copies: Floats, codes: Bytes) -> Call:
        """Write the code of each speaker's change from its copy."""
        tile = self.codec.terms, self.senders.ids, speaks, STEP, FIRST, LAST
        return bind(_encode, self.codec.encode, *tile, self.senders.rows, values, copies, codes, np.zeros(values.dim))

    def decoder(self, speaks: Flags, codes: Bytes, copies: Floats) -> Call:
        """Add each speaker's code to its copy."""
        return bind(
            _decode, self.codec.decode, self.codec.terms, self.senders.ids, speaks, STEP, FIRST, LAST, codes, copies
        )


class NumpyCoding:
    """The same for a user's compressor."""

    def __init__(self, compressor: Compressor, block: Block, senders: Senders) -> None:
        self.compressor, self.senders = compressor, senders
        self.record = compressor.record_type(block.job.dim)
        self.size, self.uniforms = self.record.itemsize, block.scratch()
        self.draw = noise(block.job.seed, Stream.COMPRESSION, senders.ids, block.tile, self.uniforms, normal=False)

    def _speakers(self, speaks: Flags, step: int, first: int, last: int) -> tuple[Integers, Floats]:
        """The senders of a tile that speak, and their random numbers."""
        self.draw(step, first, last)
        places = np.flatnonzero(speaks[first:last])
        return first + places, self.uniforms.even[places]

    def encoder(self, speaks: Flags, values: View, copies: Floats, codes: Bytes) -> Call:
        def encode(values: Floats, step: int, first: int, last: int) -> None:
            speakers, uniforms = self._speakers(speaks, step, first, last)
            if len(speakers):
                parts = self.compressor.parts(values[self.senders.rows[speakers]] - copies[speakers], uniforms)
                for name, part in zip(self.record.names or (), parts, strict=True):
                    codes.view(self.record)[name][speakers, 0] = part

        return bind(encode, values, STEP, FIRST, LAST)

    def decoder(self, speaks: Flags, codes: Bytes, copies: Floats) -> Call:
        def decode(step: int, first: int, last: int) -> None:
            speakers, uniforms = self._speakers(speaks, step, first, last)
            if len(speakers):
                records = codes.view(self.record)[speakers, 0]
                copies[speakers] += self.compressor.restored([records[name] for name in records.dtype.names], uniforms)

        return bind(decode, STEP, FIRST, LAST)


def codec_for(block: Block, senders: Senders, width: int) -> CompiledCoding | NumpyCoding:
    job, saver = block.job, block.job.communication
    if width == SCALAR or saver.compression is None:  # a single number is not worth compressing
        whole = Communication(compression="float32" if job.dtype == "float32" else None)
        return CompiledCoding(codec(whole, 1 if width == SCALAR else job.dim, job.seed), senders)
    if isinstance(saver.compression, Compressor):
        return NumpyCoding(saver.compression, block, senders)
    return CompiledCoding(codec(saver, job.dim, job.seed), senders)


@kernel
def _encode(
    encode: Any,
    terms: Terms,
    ids: Integers,
    speaks: Flags,
    step: int,
    first: int,
    last: int,
    rows: Integers,
    values: Floats,
    copies: Floats,
    codes: Bytes,
    change: Floats,
) -> None:
    for sender in range(first, last):
        if speaks[sender]:
            row = rows[sender]
            for a in range(len(change)):
                change[a] = values[row, a] - copies[sender, a]
            encode(terms, step, ids[sender], change, codes[sender])


@kernel
def _decode(
    decode: Any,
    terms: Terms,
    ids: Integers,
    speaks: Flags,
    step: int,
    first: int,
    last: int,
    codes: Bytes,
    copies: Floats,
) -> None:
    for sender in range(first, last):
        if speaks[sender]:
            decode(terms, step, ids[sender], codes[sender], copies[sender])
