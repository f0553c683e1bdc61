"""The features that a block's layout needs. No capability announces them."""

from workbench.spirv.types import Array, Matrix, Pointer, Scalar, Struct, Type, Vector


class Alignments:
    """Tells whether a block is aligned by the rules that need no feature, and what it needs."""

    def __init__(self) -> None:
        # By identity: hashing a type would walk a struct once for each time it is nested.
        self._seen: dict[tuple[int, int], tuple[int, bool]] = {}

    def features(self, block: Struct, uniform: bool) -> set[tuple[str, ...]]:
        if not self._judge(block, 1)[1]:
            return {("scalarBlockLayout",)}
        if uniform and not self._judge(block, 16)[1]:
            return {("uniformBufferStandardLayout", "scalarBlockLayout")}
        return set()

    def alignment(self, kind: Type, least: int) -> int:
        return self._judge(kind, least)[0]

    def _judge(self, kind: Type, least: int) -> tuple[int, bool]:
        """The type's alignment, and whether all inside it is aligned. `least` is 16 for std140."""
        if isinstance(kind, Scalar | Pointer):
            return kind.nbytes, True
        if isinstance(kind, Vector):
            return vector_alignment(kind.scalar, kind.count), True
        if isinstance(kind, Matrix):
            count = kind.columns if kind.row_major else kind.rows
            alignment = max(vector_alignment(kind.scalar, count), least)
            return alignment, kind.stride % alignment == 0
        if isinstance(kind, Array):
            alignment, aligned = self._judge(kind.element, least)
            return max(alignment, least), aligned and kind.stride % max(alignment, least) == 0
        if (id(kind), least) not in self._seen:
            largest, aligned = least, True
            for member in kind.members:
                alignment, inside = self._judge(member.type, least)
                largest = max(largest, alignment)
                if isinstance(member.type, Vector) and member.type.nbytes <= 16:
                    placed = member.offset % 16 + member.type.nbytes <= 16
                else:
                    placed = member.offset % alignment == 0
                aligned = aligned and inside and placed
            self._seen[id(kind), least] = (largest, aligned)
        return self._seen[id(kind), least]


def vector_alignment(scalar: Scalar, count: int) -> int:
    return scalar.nbytes * (2 if count == 2 else 4)
