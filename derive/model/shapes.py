"""Which names are vectors, matrices and lists, and which of their dimensions must be equal."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count

from derive.catalogue import ranks_of
from derive.catalogue.composite import is_formula
from derive.model.indices import occurrences
from derive.printing import source
from derive.syntax import Statement
from derive.terms import (
    ONE,
    ZERO,
    Add,
    Big,
    Call,
    Component,
    Density,
    Div,
    Dot,
    Entrywise,
    Identity,
    Indexed,
    Indicator,
    Inverse,
    Mul,
    Neg,
    Pow,
    Range,
    Relation,
    Sym,
    Term,
    Transpose,
    as_number,
    base_of,
    indexed,
    indices_of,
)
from derive.terms.names import read_name

# A number has no axes, a vector one and a matrix two. A list has one, which `_lists` marks.
Axes = tuple[int, ...]
# A term can be built only when all dimensions are known, so inference returns a way to build it.
Builder = Callable[[], Term]
_KINDS = ("number", "vector", "matrix")
_UNARY = {"inv": "inv", "inverse": "inv", "transpose": "T", "det": "det", "trace": "trace"}
IDENTITY = Sym("I")


def _unary(term: Term) -> tuple[str, Term] | None:
    if isinstance(term, Call) and term.function in _UNARY:
        return _UNARY[term.function], term.arguments[0]
    if isinstance(term, Pow) and (term.exponent is Sym("T") or as_number(term.exponent) == -1):
        return "T" if term.exponent.free else "inv", term.base
    return None


def _operands(term: Term) -> list[Term]:
    if isinstance(term, Call) and term.function == "@":
        return [operand for side in term.arguments for operand in _operands(side)]
    return [term]


def _lists(densities: Iterable[Density]) -> Iterator[tuple[Sym, int]]:
    """Each name that stands where a family has a list, and how many indices it has there."""
    for density in densities:
        ranks = ranks_of(density.law)
        for keyword, term in zip(("x", *density.law.keywords), (density.at, *density.arguments), strict=True):
            if ranks.get(keyword) == "list" and isinstance(term, Sym | Indexed):
                yield base_of(term), len(indices_of(term))


class Shapes:
    """Infers from the densities, and then gives any term of the model its shapes."""

    def __init__(
        self,
        densities: Sequence[tuple[Density, Statement]],
        taken: Iterable[Sym],
        unknowns: set[Sym],
        sizes: Mapping[Sym, Term],
    ) -> None:
        self._axes: dict[Sym, Axes] = {}
        self._parent: list[int] = []
        self._lists: set[int] = set()
        self._names: dict[int, Term] = {}
        self._taken = {read_name(symbol.name).root.stem for symbol in taken if symbol.name.isalpha()}
        # The list whose entries are meant, while an expression of lists is read.
        self._along: int | None = None
        self.ranges: list[Range] = []
        self.dimensions: list[Sym] = []
        self._sizes, self._listed = sizes, dict(_lists(density for density, _ in densities))
        # The indices that each variable is drawn with.
        self._plates = {base_of(density.at): indices_of(density.at) for density, _ in densities}
        # The list over whose entries each label runs, and the running indices that meet each list's axis.
        self._categories: dict[Sym, int] = {}
        self._meetings: list[tuple[int, Term, Statement]] = []
        self._list_sizes: dict[int, Sym] = {}
        for density, statement in densities:
            self._statement = statement
            if not is_formula(density.law):
                self._symbol(density.at, self._fresh(ranks_of(density.law).get("x")))
        # A statement with a product says most about shapes, so it goes first.
        ordered = sorted(densities, key=lambda item: (is_formula(item[0].law), "@" not in item[1].text))
        builders = {density: self._density(density, statement) for density, statement in ordered}
        self._tie_lists(densities)
        for density, _ in sorted(densities, key=lambda item: base_of(item[0].at) not in unknowns):
            for axis in self._axes[base_of(density.at)]:
                self._size(axis)
        self.densities = [builders[density]() for density, _ in densities]

    def shaped(self, term: Term, statement: Statement) -> Term:
        """For a term outside the densities, such as an assumption, a claim or one of its arguments."""
        self._statement = statement
        if isinstance(term, Density):
            return self._density(term, statement)()
        if isinstance(term, Relation) and term.right is ZERO and (rank := self._rank(term.left)):
            return Relation(self._fit(term.left, tuple(self._axis() for _ in range(rank)))(), term.sign, ZERO)
        return self._fit(term, ())()

    def categories(self, label: Term) -> Term | None:
        """How many values a categorical label has."""
        axis = self._categories.get(Sym(base_of(label).name)) if isinstance(label, Sym | Indexed) else None
        return None if axis is None else self._range(axis).size

    def _tie_lists(self, densities: Sequence[tuple[Density, Statement]]) -> None:
        """A list is as long as what its labels choose from, and as the indices that run along it."""
        places: dict[tuple[Sym, int], list[tuple[Term, Statement]]] = {}
        for density, statement in densities:
            for entry in occurrences([density]):
                for position, index in enumerate(indices_of(entry)):
                    places.setdefault((entry.base, position), []).append((index, statement))
        for uses in places.values():
            axes = (
                self._categories.get(base_of(index)) for index, _ in uses if isinstance(index, Sym | Indexed)
            )
            for axis in {axis for axis in axes if axis is not None}:
                self._meetings += [(axis, index, statement) for index, statement in uses]
        for axis, index, statement in self._meetings:
            self._statement = statement
            if isinstance(index, Sym | Indexed) and base_of(index) in self._categories:
                self._unite(axis, self._categories[base_of(index)])
        for axis, index, statement in self._meetings:
            if isinstance(index, Sym) and index in self._sizes:
                known = self._list_sizes.setdefault(self._root(axis), index)
                if self._sizes[known] is not self._sizes[index]:
                    raise statement.error(
                        f"{source(known)} and {source(index)} run over the same categories, "
                        "so they need one size"
                    )

    def _list_range(self, root: int) -> Range:
        """A list has the user's own index, unless it is one of several that the same index numbers."""
        if (index := self._list_sizes.get(root)) is None:
            return Range(self._name("k c"), self._name("K C"))
        stacked = (s for s in self._listed if self._axes.get(s) and self._root(self._axes[s][0]) == root)
        inside = any(index in self._plates.get(symbol, ()) for symbol in stacked)
        return Range(self._name("l c") if inside else index, self._sizes[index])

    def _axis(self) -> int:
        self._parent.append(len(self._parent))
        return self._parent[-1]

    def _fresh(self, rank: str | None, axis: int | None = None) -> Axes:
        if rank is None:
            return ()
        axis = self._axis() if axis is None else axis
        if rank == "list":
            self._lists.add(axis)
        return (axis, axis) if rank == "matrix" else (axis,)

    def _root(self, axis: int) -> int:
        while self._parent[axis] != axis:
            axis = self._parent[axis]
        return axis

    def _unite(self, first: int, second: int) -> None:
        first, second = sorted((self._root(first), self._root(second)))
        if first != second and second in self._names:
            raise self._statement.error(
                f"the shapes do not fit: {source(self._names[second])} is another dimension"
            )
        self._parent[second] = first

    def _is_list(self, axis: int) -> bool:
        return any(self._root(other) == self._root(axis) for other in self._lists)

    def _name(self, wishes: str) -> Sym:
        candidates = (
            name for k in count() for wish in wishes.split() if (name := f"{wish}_{k}" if k else wish)
        )
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return Sym(name)

    def _size(self, axis: int) -> Term:
        root = self._root(axis)
        if root not in self._names:
            if self._is_list(root):
                self.ranges.append(self._list_range(root))
                self._names[root] = self.ranges[-1]
            else:
                self.dimensions.append(self._name("n q r" if self.dimensions else "d q r"))
                self._names[root] = self.dimensions[-1]
        return self._names[root]

    def _density(self, density: Density, statement: Statement) -> Callable[[], Density]:
        self._statement = statement
        ranks = ranks_of(density.law)
        axis = self._axis()
        # A kernel's variable is whatever the other statements make it.
        own = (
            self._axes.get(base_of(density.at), ())
            if is_formula(density.law)
            else self._fresh(ranks.get("x"), axis)
        )
        at = self._symbol(density.at, own)
        if "list" in ranks.values() and "x" not in ranks:
            self._categories.setdefault(base_of(density.at), axis)
        pairs = zip(density.law.keywords, density.arguments, strict=True)
        arguments = [self._argument(argument, ranks.get(keyword), axis) for keyword, argument in pairs]
        return lambda: Density(density.law, at(), tuple(argument() for argument in arguments))

    def _argument(self, term: Term, rank: str | None, axis: int) -> Builder:
        if rank == "list" and not isinstance(term, Sym | Indexed):
            # Entry by entry, as in Dirichlet(1) and Dirichlet(alpha + y).
            entries = self._along = self._fresh(rank, axis)[0]
            body, self._along = self._fit(term, ()), None
            return lambda: Entrywise(body(), self._range(entries))
        axes, own = self._fresh(rank, axis), self._plates.get(base_of(term), ()) if rank == "list" else ()
        if len(own) == len(indices_of(term)) + 1:
            # The entries of an indexed name make a list.
            self._meetings.append((axis, own[-1], self._statement))
            return lambda: Entrywise(
                indexed(base_of(term), [*indices_of(term), self._range(axis).index]), self._range(axis)
            )
        return self._fit(term, axes)

    def _entry_of_list(self, entry: Indexed) -> Builder:
        *outer, index = indices_of(entry)
        axis = self._fresh("list")[0]
        whole = self._symbol(indexed(entry.base, outer), (axis,))
        self._meetings.append((axis, index, self._statement))
        return lambda: Component(whole(), index)

    def _range(self, axis: int) -> Range:
        found = self._size(axis)
        assert isinstance(found, Range)
        return found

    def _symbol(self, entry: Term, axes: Axes) -> Builder:
        symbol = base_of(entry)
        known = self._axes.setdefault(symbol, axes)
        if len(known) != len(axes) or (axes and self._is_list(known[0]) != self._is_list(axes[0])):
            kinds = [
                "list" if found and self._is_list(found[0]) else _KINDS[len(found)] for found in (known, axes)
            ]
            raise self._statement.error(
                f"the shapes do not fit: {source(symbol)} is a {kinds[0]}, but a {kinds[1]} is needed here"
            )
        for first, second in zip(known, axes, strict=True):
            self._unite(first, second)

        def build() -> Term:
            sizes = tuple(map(self._size, axes))
            shaped = Sym(
                symbol.name, sizes if len(sizes) != 1 or isinstance(sizes[0], Range) else (sizes[0], ONE)
            )
            return Indexed(shaped, entry.index) if isinstance(entry, Indexed) else shaped

        return build

    def _is_entry_of_list(self, entry: Indexed) -> bool:
        count = len(indices_of(entry))
        return self._listed.get(entry.base) == count - 1 and len(self._plates.get(entry.base, ())) < count

    def _rank(self, term: Term) -> int | None:
        """The number of axes, where the term itself shows it."""
        if isinstance(term, Indexed) and self._is_entry_of_list(term):
            return 0
        if isinstance(term, Sym | Indexed):
            known = self._axes.get(base_of(term))
            return len(known) if known is not None else 2 if term is IDENTITY else None
        if unary := _unary(term):
            return 0 if unary[0] in ("det", "trace") else self._rank(unary[1])
        if len(operands := _operands(term)) > 1:
            last = 2 if self._is_row(operands[-1]) else self._rank(operands[-1]) or 2
            return 0 if last == 1 and self._is_row(operands[0]) else last
        if isinstance(term, Add | Mul | Div | Neg | Big):
            ranks = [self._rank(child) for child in term.children]
            return max(filter(None, ranks), default=None if None in ranks else 0)
        return 0

    def _is_row(self, term: Term) -> bool:
        return (unary := _unary(term)) is not None and unary[0] == "T" and self._rank(unary[1]) == 1

    def _fit(self, term: Term, axes: Axes) -> Builder:
        if term is IDENTITY and len(axes) == 2:
            self._unite(*axes)
            return lambda: Identity(self._size(axes[0]))
        if isinstance(term, Indexed) and self._is_entry_of_list(term) and not axes:
            return self._entry_of_list(term)
        if isinstance(term, Sym | Indexed):
            if (along := self._along) is None or not self._axes.get(base_of(term)):
                return self._symbol(term, axes)
            whole = self._symbol(term, (along,))
            return lambda: Component(whole(), self._range(along).index)
        if isinstance(term, Call) and term.function == "onehot":
            if (places := self._along) is None:
                raise self._statement.error("onehot is a list, as in Dirichlet(alpha + sum(onehot(x[i])))")
            label = self._fit(term.arguments[0], ())
            return lambda: Indicator((Relation(label(), "=", self._range(places).index),))
        if len(operands := _operands(term)) > 1:
            return self._product(operands, axes)
        unary = _unary(term)
        if unary and (axes or isinstance(term, Call)):
            return self._unary(*unary, axes)
        wanted = [axes] * len(term.children)
        if isinstance(term, Mul) and axes:
            carrier = self._carrier(term.factors, len(axes))
            wanted = [axes if k == carrier else () for k in range(len(term.factors))]
        elif isinstance(term, Div | Big):
            wanted = [axes, ()]
        elif axes and not isinstance(term, Add | Neg) and not (term is ZERO and len(axes) == 1):
            hint = "; for a multiple of the identity write it times I" * (len(axes) == 2)
            raise self._statement.error(
                f"the shapes do not fit: {source(term)} is not a {_KINDS[len(axes)]}{hint}"
            )
        builders = [
            self._fit(child, child_axes) for child, child_axes in zip(term.children, wanted, strict=True)
        ]

        def build() -> Term:
            built = iter([builder() for builder in builders])
            return term.map(lambda _: next(built))

        return build

    def _unary(self, operation: str, operand: Term, axes: Axes, row: bool = False) -> Builder:
        if operation == "T" and (len(axes) == 2 or (row and axes)):
            inner = self._fit(operand, axes[::-1])
            return lambda: Transpose(inner())
        if len(axes) != (2 if operation == "inv" else 0) or operation == "T":
            raise self._statement.error(
                f"the shapes do not fit: a {_KINDS[len(axes)]} is needed "
                f"in place of {operation}({source(operand)})"
            )
        square = axes or self._fresh("matrix")
        self._unite(*square)
        inner = self._fit(operand, square)
        return lambda: Inverse(inner()) if operation == "inv" else Call(operation, (inner(),))

    def _product(self, operands: list[Term], axes: Axes) -> Builder:
        """In a number such as x[i] @ beta, the first vector is a row."""
        rows = [k for k, operand in enumerate(operands) if k and self._is_row(operand)]
        # In u @ v^T the two meet in no axis.
        edges = [axes[:1], *(() if k in rows else (self._axis(),) for k in range(1, len(operands))), axes[1:]]
        if not axes and (unary := _unary(operands[0])) and unary[0] == "T":
            operands = [unary[1], *operands[1:]]
        builders = [
            self._unary("T", operand.children[0], edges[k + 1], row=True)
            if k in rows
            else self._fit(operand, edges[k] + edges[k + 1])
            for k, operand in enumerate(operands)
        ]

        def build() -> Term:
            first, *rest = (builder() for builder in builders)
            return Dot((first if axes else Transpose(first), *rest))

        return build

    def _carrier(self, factors: tuple[Term, ...], rank: int) -> int:
        """Which factor of a product by * is the vector or matrix, the others being numbers."""
        ranks = [self._rank(factor) for factor in factors]
        found = [k for k, known in enumerate(ranks) if known]
        if len(found) > 1:
            raise self._statement.error("* multiplies by a number; write @ for a product of matrices")
        found = found or [k for k, known in enumerate(ranks) if known is None]
        capitals = [k for k in found if any(symbol.name[0].isupper() for symbol in factors[k].free)]
        if len(found) > 1 and rank == 2 and len(capitals) == 1:
            found = capitals
        if len(found) > 1:
            names = source(*(factors[k] for k in found))
            raise self._statement.error(
                f"cannot tell which of {names} is the {_KINDS[rank]}; "
                "give a matrix a capital letter, or divide by the number"
            )
        return found[0] if found else len(factors) - 1
