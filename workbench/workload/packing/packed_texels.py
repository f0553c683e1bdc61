"""The formats whose channels share one 32-bit word."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from workbench.data.floats import kind_of
from workbench.data.values import AnyArray, convert
from workbench.errors import ArgumentError
from workbench.spirv.formats import Format
from workbench.workload.packing.forms import Field

# The small floats are halves without the sign, and with the end of the mantissa cut off.
_HALF_BITS = 15
_EXPONENT_BITS = 5


def _largest(form: Format) -> AnyArray:
    return np.array([(1 << bits) - 1 for bits in form.bits], np.uint32)


def _shifts(form: Format) -> AnyArray:
    return np.array([0, *accumulate(form.bits[:-1])], np.uint32)


def words_for(form: Format, value: AnyArray, name: str) -> AnyArray:
    """One word for each texel. A missing alpha is 1."""
    largest = _largest(form)[: value.shape[-1]]
    if form.dtype[0] == "f":
        floats = convert(value, np.float64, name)
        parts = [_small_floats(floats[..., at], bits, name) for at, bits in enumerate(form.bits)]
        codes = np.stack(parts, axis=-1)
    elif form.normalised and kind_of(value.dtype) == "f":
        if not ((value >= 0) & (value <= 1)).all():
            raise ArgumentError(f"{name} has values outside 0 to 1, the range of {form.name}.")
        codes = np.rint(value.astype(np.float32) * largest).astype(np.uint32)
    else:
        codes = convert(value, np.uint32, name)
        if (codes > largest).any():
            raise ArgumentError(f"{name} overflows {form.name}, which holds {largest.tolist()}.")
    words = np.bitwise_or.reduce(codes << _shifts(form)[: codes.shape[-1]], axis=-1)
    if codes.shape[-1] < form.channels:
        words |= (_largest(form)[-1] if form.normalised else np.uint32(1)) << _shifts(form)[-1]
    return np.asarray(words, np.uint32)


def _small_floats(values: AnyArray, bits: int, name: str) -> AnyArray:
    """The code of the nearest value."""
    infinity = ((1 << _EXPONENT_BITS) - 1) << (bits - _EXPONENT_BITS)
    finite = (np.arange(infinity, dtype=np.uint16) << _HALF_BITS - bits).view(np.float16)
    table = finite.astype(np.float64)
    if ((values < 0) | (np.isfinite(values) & (values > table[-1]))).any():
        raise ArgumentError(f"{name} has values outside 0 to {table[-1]:g}, the format's range.")
    codes = np.searchsorted((table[:-1] + table[1:]) / 2, values)
    return np.where(np.isfinite(values), codes, infinity + np.isnan(values)).astype(np.uint32)


@dataclass(frozen=True, kw_only=True)
class PackedField(Field):
    """The texels of a packed format. Its view repeats each word for every channel."""

    form: Format

    def values(self, raw: AnyArray) -> AnyArray:
        channels = self.shape[-1]
        largest = _largest(self.form)[:channels]
        codes = self.bits(raw) >> _shifts(self.form)[:channels] & largest
        if self.form.dtype[0] == "f":
            spare = np.uint16(_HALF_BITS) - np.array(self.form.bits, np.uint16)
            return (codes.astype(np.uint16) << spare).view(np.float16)
        is_scaled = self.form.normalised and kind_of(self.given) == "f"
        return np.asarray(codes / largest if is_scaled else codes)

    @property
    def relative_step(self) -> float:
        return 2.0 ** (_EXPONENT_BITS - min(self.form.bits)) if self.form.dtype[0] == "f" else 0.0
