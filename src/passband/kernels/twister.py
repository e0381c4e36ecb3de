"""The Mersenne Twister that torch uses on the CPU, run on whole blocks with vector instructions."""

import numpy as np

from passband.base.arrays import Array
from passband.kernels.jit import helper, kernel

WORDS = 624
_SHIFT = 397


@helper
def _twisted(word: int, following: int, far: int) -> int:
    joined = np.uint32((word & 0x80000000) | (following & 0x7FFFFFFF))
    return far ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)  # type: ignore[return-value]


@kernel
def bernoulli(state: Array, place: int, limit: int, value: float, out: Array) -> int:
    """Fill ``out`` with ``value`` where 53 random bits are below the limit, and zero elsewhere.

    ``state`` has ``2 · WORDS`` entries, and the first half is the generator's. Its next word is at
    ``place``, and the new place is returned.
    """
    words, held, done = np.empty(WORDS + 1, np.uint32), 0, 0
    kept, dropped = out.dtype.type(value), out.dtype.type(0)
    while done < len(out):
        if place == WORDS:
            # Writing the new words behind the old ones leaves a single loop without a wrap-around.
            for i in range(WORDS):
                state[i + WORDS] = _twisted(state[i], state[i + 1], state[i + _SHIFT])
            for i in range(WORDS):
                state[i] = state[i + WORDS]
            place = 0
        count = min(WORDS - place, 2 * (len(out) - done) - held)
        for i in range(count):
            word = state[np.uint64(place + i)]
            word = np.uint32(word ^ (word >> 11))
            word = np.uint32(word ^ ((word << 7) & 0x9D2C5680))
            word = np.uint32(word ^ ((word << 15) & 0xEFC60000))
            words[np.uint64(held + i)] = word ^ (word >> 18)
        place, count = place + count, held + count
        for i in range(count >> 1):
            bits = np.int64(words[2 * i] & 0x1FFFFF) << 32 | np.int64(words[2 * i + 1])
            out[np.uint64(done + i)] = kept if bits < limit else dropped
        words[0], held, done = words[count - 1], count & 1, done + (count >> 1)
    return place
