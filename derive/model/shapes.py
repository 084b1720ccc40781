"""Which names are vectors, matrices and lists, and which of their dimensions must be equal."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import cast

from derive.algebra import apart, as_product, multiply, product_of
from derive.catalogue import FAMILIES, ranks_of
from derive.catalogue.composite import by_formula, is_formula
from derive.model.axes import Axes, Mismatch
from derive.model.indices import MAX_INDICES, lag_of, occurrences
from derive.model.laws import FORMULAS
from derive.model.vectors import uses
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
    Span,
    Sym,
    Term,
    Transpose,
    as_number,
    base_of,
    ends_of,
    entry_at,
    indexed,
    indices_of,
    juxtaposed,
    rewrite,
)
from derive.terms.names import read_name
from derive.terms.vectors import Blocks, Filled, entry_of_vector

# A number has no axes, a vector one and a matrix two. A list has one, which `_lists` marks.
Own = tuple[int, ...]
# A term can be built only when all dimensions are known, so inference returns a way to build it.
Builder = Callable[[], Term]
_KINDS = ("number", "vector", "matrix")
_UNARY = {"inv": "inv", "inverse": "inv", "transpose": "T", "det": "det", "trace": "trace"}
IDENTITY, DIMENSION = Sym("I"), Sym("d")
_FILLED = {"vec": 1, "diag": 2}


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


def _scale_outside(operands: list[Term]) -> Term | None:
    """−(uᵀ @ v) for −uᵀ @ v, and c * (uᵀ @ v) for c * uᵀ @ v."""
    first, *rest = operands
    if isinstance(first, Neg | Mul):
        *scales, row = first.children
        if (unary := _unary(row)) and unary[0] == "T":
            inner = Call("@", (row, *rest))
            return Mul((*scales, inner)) if scales else Neg(inner)
    return None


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
        self._axes: dict[Sym, Own] = {}
        self._lengths = Axes()
        self._lists: set[int] = set()
        self._taken = {read_name(symbol.name).root.stem for symbol in taken if symbol.name.isalpha()}
        # The list whose entries are meant, while an expression of lists is read.
        self._along: int | None = None
        self.ranges: list[Range] = []
        self.dimensions: list[Sym] = []
        # It gains an index for each name that only `diag` shows to have entries.
        self.sizes, self._listed = dict(sizes), dict(_lists(density for density, _ in densities))
        self._given = [density for density, _ in densities]
        # The last index with which a name stands, by the number of indices before it.
        self._running = {
            (entry.base, len(indices) - 1): last
            for entry in occurrences([*self._given, *(density.at for density in self._given)])
            if isinstance(last := (indices := indices_of(entry))[-1], Sym) and last in sizes
        }
        self._waiting: list[tuple[Sym, int]] = []
        self._fewest: dict[Sym, int] = {}
        for use in (use for density in self._given for use in uses(density)):
            self._fewest[base_of(use)] = min(
                len(indices_of(use)), self._fewest.get(base_of(use), MAX_INDICES)
            )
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
        self.sizes |= {index: self._size(axis) for index, axis in self._waiting}
        self.densities = [builders[density]() for density, _ in densities]

    def shaped(self, term: Term, statement: Statement) -> Term:
        """For a term outside the densities, such as an assumption, a claim or one of its arguments."""
        self._statement = statement
        if isinstance(term, Density):
            return self._density(term, statement)()
        return self._condition(term)()

    def by_entries(self, density: Density, statement: Statement) -> Density:
        """A statement about each entry of a name that has become a vector."""
        self._statement = statement
        return density.map(lambda child: self._fit(child, ())())

    def joint(self, parts: Sequence[Term], statement: Statement) -> Density:
        """The law of two blocks, from u, v, their two means and the four blocks of the covariance."""
        self._statement = statement
        own = [self._axes[base_of(variable)] for variable in parts[:2]]
        built = [self._block(part, axes)() for part, axes in zip(parts[:4], own * 2, strict=True)]
        sizes = tuple(self._size(axes[0]) if axes else ONE for axes in own)
        family = FAMILIES["MultivariateNormal"]
        pairs = ((rows, columns) for rows in own for columns in own)
        cells = tuple(self._block(part, *axes)() for part, axes in zip(parts[4:], pairs, strict=True))
        arguments = Blocks(tuple(built[2:]), sizes), Blocks(cells, sizes, sizes)
        return Density(family.law(family.forms[0]), Blocks(tuple(built[:2]), sizes), arguments)

    def _block(self, term: Term, rows: Own, columns: Own = ()) -> Builder:
        if term is ZERO:
            return lambda: ZERO
        if rows or not columns:
            return self._fit(term, rows + columns)
        if isinstance(term, Mul) and self._is_row(term.factors[-1]):
            scale, row = (
                self._fit(juxtaposed(term.factors[:-1]), ()),
                self._block(term.factors[-1], rows, columns),
            )
            return lambda: Mul((scale(), row()))
        if not self._is_row(term):
            raise self._statement.error(f"the shapes do not fit: {source(term)} is not a row, such as c^T")
        return self._unary("T", term.children[0], columns, row=True)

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
        for found in places.values():
            axes = (
                self._categories.get(base_of(index)) for index, _ in found if isinstance(index, Sym | Indexed)
            )
            for axis in {axis for axis in axes if axis is not None}:
                self._meetings += [(axis, index, statement) for index, statement in found]
        for axis, index, statement in self._meetings:
            self._statement = statement
            if isinstance(index, Sym | Indexed) and base_of(index) in self._categories:
                self._unite(axis, self._categories[base_of(index)])
        for axis, index, statement in self._meetings:
            if isinstance(index, Sym) and index in self.sizes:
                known = self._list_sizes.setdefault(self._lengths.root(axis), index)
                if self.sizes[known] is not self.sizes[index]:
                    raise statement.error(
                        f"{source(known)} and {source(index)} run over the same categories, "
                        "so they need one size"
                    )

    def _list_range(self, root: int) -> Range:
        """A list has the user's own index, unless it is one of several that the same index numbers."""
        if (index := self._list_sizes.get(root)) is None:
            return Range(self._name("k c"), self._name("K C"))
        stacked = (
            s for s in self._listed if self._axes.get(s) and self._lengths.root(self._axes[s][0]) == root
        )
        inside = any(index in self._plates.get(symbol, ()) for symbol in stacked)
        return Range(self._name("l c") if inside else index, self.sizes[index])

    def _fresh(self, rank: str | None, axis: int | None = None) -> Own:
        if rank is None:
            return ()
        axis = self._lengths.new() if axis is None else axis
        if rank == "list":
            self._lists.add(axis)
        return (axis, axis) if rank == "matrix" else (axis,)

    def _unite(self, *axes: int) -> None:
        try:
            self._lengths.unite(*axes)
        except Mismatch as gap:
            first, second = (size.size if isinstance(size, Range) else size for size in gap.sizes)
            raise self._statement.error(
                f"the shapes do not fit: {source(second)} is another dimension than {source(first)}"
            ) from None

    def _run_along(self, axis: int, size: Term) -> None:
        """The axis has an entry for each value of an index of this size."""
        if isinstance(size, Span | Indexed) or size is ONE:
            raise self._statement.error("the entries of a vector run from 1 to one size, as in j = 1..p")
        self._unite(axis, self._lengths.new(size))

    def _is_list(self, axis: int) -> bool:
        return any(self._lengths.root(other) == self._lengths.root(axis) for other in self._lists)

    def _name(self, wishes: str) -> Sym:
        candidates = (
            name for k in count() for wish in wishes.split() if (name := f"{wish}_{k}" if k else wish)
        )
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return Sym(name)

    def _size(self, axis: int) -> Term:
        return self._lengths.size(axis, self._new_size)

    def _new_size(self, root: int) -> Term:
        if self._is_list(root):
            self.ranges.append(self._list_range(root))
            return self.ranges[-1]
        named = any(not isinstance(size, Range) for size in self._lengths.sizes.values())
        self.dimensions.append(self._name("n q r" if named else "d q r"))
        return self.dimensions[-1]

    def _is_definite(self, variable: Term, formula: Term) -> bool:
        """Whether a matrix is inverted in its formula, or is a covariance or the like of some statement."""
        inverted = (
            unary[1] for part in formula.walk() if (unary := _unary(part)) and unary[0] in ("inv", "det")
        )
        spreads = (
            argument
            for density in self._given
            for keyword, argument in zip(density.law.keywords, density.arguments, strict=True)
            if ranks_of(density.law).get(keyword) == "matrix"
        )
        bases = (base for term in (*inverted, *spreads) for base, _ in as_product(term).factors)
        return any(base_of((_unary(base) or ("", base))[1]) is base_of(variable) for base in bases)

    def _formula(self, density: Density) -> Callable[[], Density]:
        """One in a vector or matrix. In a matrix's formula, d is its dimension."""
        own = self._axes[base_of(density.at)]
        at, formula = self._symbol(density.at, own), self._fit(density.formula, ())
        bounds = [self._condition(bound) for bound in density.support]
        if len(own) == 2 and self._is_definite(density.at, density.formula):
            self._unite(*own)
            bounds.append(lambda: Relation(at(), ">", ZERO))
        if len(own) == 2 and DIMENSION in density.formula.free and DIMENSION not in self._plates:
            if DIMENSION not in (*self.dimensions, *self.sizes.values()):
                self.dimensions.append(DIMENSION)
            self._run_along(own[0], DIMENSION)
        kind = density.law.family
        return lambda: by_formula(
            kind, at(), formula(), list(dict.fromkeys(cast(Relation, b()) for b in bounds))
        )

    def _condition(self, term: Term) -> Builder:
        if isinstance(term, Relation) and term.right is ZERO and (rank := self._rank(term.left)):
            left = self._fit(term.left, tuple(self._lengths.new() for _ in range(rank)))
            return lambda: Relation(left(), term.sign, ZERO)
        return self._fit(term, ())

    def _density(self, density: Density, statement: Statement) -> Callable[[], Density]:
        self._statement = statement
        ranks = ranks_of(density.law)
        if is_formula(density.law) and density.law.family in FORMULAS:
            own = self._axes.get(base_of(density.at), ())
            if own and not self._is_list(own[0]):
                return self._formula(density)
        axis = self._lengths.new()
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

    def _symbol(self, entry: Term, axes: Own) -> Builder:
        symbol = base_of(entry)
        known = self._axes.setdefault(symbol, axes)
        if len(known) != len(axes) or (axes and self._is_list(known[0]) != self._is_list(axes[0])):
            kinds = [
                "list" if found and self._is_list(found[0]) else _KINDS[len(found)] for found in (known, axes)
            ]
            hint = ""
            if kinds == ["number", "vector"]:
                hint = f"; the vector with it in every place is {source(symbol)} * vec(1)"
            raise self._statement.error(
                f"the shapes do not fit: {source(symbol)} is a {kinds[0]}, "
                f"but a {kinds[1]} is needed here{hint}"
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

    def _is_entry_of_vector(self, entry: Indexed) -> bool:
        own = self._axes.get(entry.base, ())
        one_more = len(indices_of(entry)) == self._fewest.get(entry.base, MAX_INDICES) + 1
        return one_more and len(own) == 1 and not self._is_list(own[0])

    def _entry_of_vector(self, entry: Indexed) -> Builder:
        *outer, index = indices_of(entry)
        own = self._axes[entry.base]
        whole = self._symbol(indexed(entry.base, outer), own)
        if lag := lag_of(index, self.sizes):
            self._run_along(own[0], ends_of(self.sizes[lag[0]])[1])
        return lambda: entry_of_vector(whole(), index)

    def _last_index(self, term: Term) -> Sym | None:
        """j, where the term is a name such as t that stands for all of its numbers t[j]."""
        if (
            not isinstance(term, Sym | Indexed)
            or self._axes.get(base_of(term))
            or base_of(term) in self._listed
        ):
            return None
        return self._running.get((base_of(term), len(indices_of(term))))

    def _index_for(self, axis: int) -> Sym:
        """One that runs along the axis."""
        size = self._lengths.sizes.get(self._lengths.root(axis))
        index = next((index for index, own in self.sizes.items() if own is size), None) or self._name("j l")
        self._waiting.append((index, axis))
        return index

    def _by_entry(self, term: Term, axis: int) -> tuple[Term, Sym]:
        """The argument of diag(1 / t) as 1 / t[j], and j."""
        index: Sym | None
        if isinstance(term, Entrywise):
            # The index with which a name is drawn is the one that its product runs over.
            drawn = (own for use in uses(term.body) for own in self._plates.get(base_of(use), ())[-1:])
            alike = (own for own in map(base_of, drawn) if self.sizes.get(own) is term.range.size)
            index = next((own for own in alike if own not in term.free), term.range.index)
            body = entry_at(term, index)
        else:
            body, index = term, None
        names = list(dict.fromkeys(use for use in uses(body) if base_of(use) not in self.sizes))
        whole = [use for use in names if self._last_index(use) or self._rank(use) == 1]
        if names and not (whole or index):
            whole = [use for use in names if self._rank(use) is None]
            if len(whole) != 1:
                raise self._statement.error(
                    f"cannot tell which name in {source(term)} has entries; write it as in diag(t[j])"
                )
        index = index or next(filter(None, map(self._last_index, whole)), None) or self._index_for(axis)
        entries = {use: indexed(base_of(use), [*indices_of(use), index]) for use in whole}
        self._running |= {
            (base_of(use), len(indices_of(use))): self._last_index(use) or index for use in whole
        }
        return rewrite(body, entries.get), index

    def _filled(self, term: Term, axes: Own) -> Builder:
        """The vector or diagonal matrix with these entries. What they all share stands outside."""
        self._unite(*axes)
        body, index = self._by_entry(term, axes[0])
        if index in self.sizes:
            self._run_along(axes[0], self.sizes[index])
        weight = self._fit(body, ())

        def build() -> Term:
            plate = Range(index, self._size(axes[0]))
            shared, own = apart(as_product(weight()), index)
            if len(axes) == 2 and not own:
                return juxtaposed((weight(), Identity(plate.size)))
            filled = Filled("diagonal" if len(axes) == 2 else "column", product_of(own), plate)
            return multiply(shared, filled.term)

        return build

    def _rank(self, term: Term) -> int | None:
        """The number of axes, where the term itself shows it."""
        if isinstance(term, Indexed) and (self._is_entry_of_list(term) or self._is_entry_of_vector(term)):
            return 0
        if self._last_index(term):
            return 1
        if isinstance(term, Call) and term.function in _FILLED:
            return _FILLED[term.function]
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

    def _fit(self, term: Term, axes: Own) -> Builder:
        if term is IDENTITY and len(axes) == 2:
            self._unite(*axes)
            return lambda: Identity(self._size(axes[0]))
        if isinstance(term, Indexed) and self._is_entry_of_list(term) and not axes:
            return self._entry_of_list(term)
        if isinstance(term, Indexed) and self._is_entry_of_vector(term) and not axes:
            return self._entry_of_vector(term)
        if len(axes) == 1 and not self._is_list(axes[0]) and self._last_index(term):
            return self._filled(term, axes)
        if isinstance(term, Call) and term.function in _FILLED:
            if len(axes) != _FILLED[term.function]:
                raise self._statement.error(
                    f"the shapes do not fit: a {_KINDS[len(axes)]} is needed in place of {source(term)}"
                )
            return self._filled(term.arguments[0], axes)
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
            if not axes and (scaled := _scale_outside(operands)):
                return self._fit(scaled, axes)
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

    def _unary(self, operation: str, operand: Term, axes: Own, row: bool = False) -> Builder:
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

    def _product(self, operands: list[Term], axes: Own) -> Builder:
        """In a number such as x[i] @ beta, the first vector is a row."""
        rows = [k for k, operand in enumerate(operands) if k and self._is_row(operand)]
        # In u @ v^T the two meet in no axis.
        edges = [
            axes[:1],
            *(() if k in rows else (self._lengths.new(),) for k in range(1, len(operands))),
            axes[1:],
        ]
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
