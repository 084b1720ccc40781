"""Names for what a derivation introduces, none of which prints like a name already in use."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, count

from derive.terms import Indexed, Shape, Sym, Term, base_of
from derive.terms.names import Name, read_name

_MOST_PRIMES = 3


class Names:
    """One for a whole page, so that no symbol on it has two meanings."""

    def __init__(self, taken: Iterable[Sym]) -> None:
        self._taken = {read_name(symbol.name).root for symbol in taken}

    def branch(self) -> "Names":
        """For working whose definitions are never printed."""
        copy = Names(())
        copy._taken = set(self._taken)
        return copy

    @contextmanager
    def trying(self) -> Iterator[None]:
        """The names of an attempt that fails are free again."""
        before = set(self._taken)
        try:
            yield
        except Exception:
            self._taken = before
            raise

    def _first_free(self, candidates: Iterator[Name], shape: Shape = ()) -> Sym:
        name = next(name for name in candidates if name.root not in self._taken)
        self._taken.add(name.root)
        return Sym(str(name), shape)

    def fresh(self, *wishes: str, shape: Shape = ()) -> Sym:
        """The first wish that is free, or else the first with a number."""

        def candidates() -> Iterator[Name]:
            yield from map(read_name, wishes)
            first = read_name(wishes[0])
            yield from (replace(first, subscripts=(*first.subscripts, str(k))) for k in count(1))

        return self._first_free(candidates(), shape)

    def updated(self, argument: Term | None, letter: str, shape: Shape = ()) -> Sym:
        """α′ for α and μ′ for μ₀; the family's own letter where the argument is not a symbol."""
        name = read_name(base_of(argument).name if isinstance(argument, Sym | Indexed) else letter)
        if name.subscripts[-1:] == ("0",):
            name = replace(name, subscripts=name.subscripts[:-1])
        wishes = [name, read_name(letter)]
        primed = (
            replace(wish, primes=wish.primes + k) for k in range(1, _MOST_PRIMES + 1) for wish in wishes
        )
        legible = (wish for wish in primed if wish.primes <= _MOST_PRIMES)
        numbered = (replace(name, subscripts=(*name.subscripts, str(k)), primes=1) for k in count(1))
        return self._first_free(chain(legible, numbered), shape)

    def accented(self, symbol: Sym, accent: str) -> Sym:
        name = read_name(symbol.name)
        return self.fresh(str(replace(name, accents=(*name.accents, accent))), shape=symbol.shape)
