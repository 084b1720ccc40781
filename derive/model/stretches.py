"""One sample that several statements draw in stretches, as before and after a change point."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from derive.algebra import subtract, tidy
from derive.printing import source
from derive.syntax import IndexRange, Statement
from derive.terms import ONE, Call, Indexed, Sym, as_number, substitute

# No user can type it. Its arguments are each stretch's law, and between them the last index of each.
STRETCHES = "#stretches"


def _joined(parts: list[Statement]) -> Statement:
    def gap(before: Statement, after: Statement) -> object:
        return as_number(tidy(subtract(after.spans[0].first, before.spans[0].last)))

    # First the stretch that follows none, and then each time the one that follows the last.
    ordered = sorted(parts, key=lambda part: any(gap(other, part) == 1 for other in parts))
    for position in range(1, len(ordered)):
        ordered[position:] = sorted(
            ordered[position:], key=lambda part: gap(ordered[position - 1], part) != 1
        )
    for before, after in pairwise(ordered):
        (earlier,), (later,) = before.spans, after.spans
        if (distance := as_number(tidy(subtract(later.first, earlier.last)))) != 1:
            fault = "may not meet" if distance is None else "overlap" if distance < 1 else "leave a gap"
            raise after.error(
                f"the stretches of {source(after.terms[0])} {fault}: one ends at {source(earlier.last)}, "
                f"and the next starts at {source(later.first)}"
            )
    arguments = [term for part in ordered for term in (part.terms[1], part.spans[0].last)][:-1]
    whole = IndexRange(ordered[0].spans[0].index, ordered[0].spans[0].first, ordered[-1].spans[0].last)
    return replace(ordered[0], terms=(ordered[0].terms[0], Call(STRETCHES, tuple(arguments))), spans=(whole,))


def _late_starts_apart(statements: list[Statement]) -> list[Statement]:
    """An index has one range, so t = 2..T takes another letter where t = 1..T is used too."""
    spans = {(span.index, span.first) for statement in statements for span in statement.spans}
    terms = (
        term for statement in statements for term in (*statement.terms, *(s.last for s in statement.spans))
    )
    taken = {symbol.name for term in terms for symbol in term.free}
    letters = (Sym(letter) for letter in "tsuvjlhqabcdefg" if letter not in taken)
    late = sorted((s for s in spans if s[1] is not ONE and (s[0], ONE) in spans), key=lambda s: source(*s))
    others = dict(zip(late, letters, strict=False))

    def renamed(statement: Statement) -> Statement:
        own = {s.index: others[s.index, s.first] for s in statement.spans if (s.index, s.first) in others}
        ranges = tuple(
            IndexRange(own.get(s.index, s.index), s.first, substitute(s.last, own)) for s in statement.spans
        )
        return replace(
            statement, terms=tuple(substitute(term, own) for term in statement.terms), spans=ranges
        )

    return list(map(renamed, statements)) if others else statements


def with_stretches_joined(statements: Sequence[Statement]) -> list[Statement]:
    """Each such sample as one statement over its whole range."""
    samples: dict[object, list[Statement]] = {}
    for position, statement in enumerate(statements):
        left = statement.terms[0]
        spanned = (
            statement.kind == "draw"
            and isinstance(left, Indexed)
            and [s.index for s in statement.spans] == [left.index]
        )
        samples.setdefault(left if spanned else position, []).append(statement)
    return _late_starts_apart([_joined(parts) if len(parts) > 1 else parts[0] for parts in samples.values()])
