"""Which axes of vectors and matrices have one length, for a model and a checked document alike."""

from collections.abc import Callable

from derive.terms import Term


class Mismatch(Exception):
    """Two sizes with different names would have to be equal."""

    def __init__(self, first: Term, second: Term) -> None:
        super().__init__(first, second)
        self.sizes = first, second


class Axes:
    """Axes are numbered, and fall into classes of equal length. A class has at most one size."""

    def __init__(self) -> None:
        self._parent: list[int] = []
        self.sizes: dict[int, Term] = {}

    def __len__(self) -> int:
        return len(self._parent)

    def new(self, size: Term | None = None) -> int:
        """A fresh axis, or the one that has this size."""
        known = next((axis for axis, own in self.sizes.items() if own is size), None)
        if known is not None:
            return known
        self._parent.append(axis := len(self))
        if size is not None:
            self.sizes[axis] = size
        return axis

    def root(self, axis: int) -> int:
        while self._parent[axis] != axis:
            axis = self._parent[axis]
        return axis

    def unite(self, *axes: int) -> None:
        roots = sorted({self.root(axis) for axis in axes}, key=lambda axis: (axis not in self.sizes, axis))
        if len(roots) > 1 and roots[1] in self.sizes:
            raise Mismatch(self.sizes[roots[0]], self.sizes[roots[1]])
        for root in roots:
            self._parent[root] = roots[0]

    def size(self, axis: int, name: Callable[[int], Term]) -> Term:
        """`name` gives one to a class that has none yet."""
        root = self.root(axis)
        if root not in self.sizes:
            self.sizes[root] = name(root)
        return self.sizes[root]
