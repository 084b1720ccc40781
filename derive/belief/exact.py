"""Statistics as a point for the ball evaluator, which loses no digits to cancellation or overflow."""

from collections.abc import Iterator
from typing import Any

from flint import arb_mat, fmpq

from derive.belief.inputs import Numbers
from derive.belief.pooling import Pool
from derive.kernel import Context
from derive.kernel.balls import Evaluator
from derive.moves.document import Document
from derive.numeric.values import Values
from derive.terms import Big, Dot, Sym, Term


def formulas_of(document: Document) -> Iterator[Term]:
    """Every formula in the data that a belief or a worked example evaluates, unfolded."""
    update, own = document.update, document.own
    chains = [*(update.definitions if update else own.definitions if own else ()), document.evidence]
    for chain in filter(None, chains):
        yield chain.context.unsealed().unfold(chain.last)
    if update:
        yield from map(update.context.unsealed().unfold, (*update.provisos, *update.densities))
    described = document.summaries and all(
        {"mean", "variance"} <= found.keys() for found in document.summaries.values()
    )
    collected = document.collected
    if collected and not (described and document.evidence) and not any(v.shape for v in collected.variables):
        # What quadrature starts from.
        for sample in collected.samples:
            yield from (sample.whole.kernel, sample.whole.constant)


def _exact(symbol: Sym, value: Any) -> Any:
    if len(symbol.shape) == 2:
        return arb_mat(value.tolist())
    return (
        [fmpq(*x.as_integer_ratio()) for x in value]
        if symbol.shape
        else fmpq(*float(value).as_integer_ratio())
    )


class Pooled(Values):
    """Values in which the data are present only through their statistics."""

    def __init__(self, pool: Pool | None, numbers: Numbers, constants: Values | None = None) -> None:
        super().__init__()
        vars(self).update(vars(constants or self))
        self._pool = pool
        self._statistics = {
            symbol: _exact(symbol, value) for symbol, value in numbers.items() if isinstance(symbol, Sym)
        }
        self.summarised = {symbol for plate in pool.plates for symbol in plate.rows} if pool else set()

    @property
    def fixed(self) -> set[Sym]:
        return super().fixed | self._statistics.keys()

    def pooled(self, term: Term) -> Term:
        return self._pool(term) if self._pool else term

    def evaluator(self, context: Context) -> Evaluator:
        values, whole = self, context.unsealed()

        class FromStatistics(Evaluator):
            def _value(self, term: Term) -> Any:
                if isinstance(term, Big | Dot) and not term.free.isdisjoint(values.summarised):
                    term = values.pooled(whole.unfold(term))
                return super()._value(term)

        return FromStatistics(self._statistics | self.exact_point(), context.definitions, self.mass)
