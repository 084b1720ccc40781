"""What a kernel leaves when a family's density is divided out of it: the value of its integral."""

from collections.abc import Callable
from dataclasses import replace

from derive.algebra import (
    Split,
    add,
    as_product,
    by_gamma,
    coefficient_of,
    common_factor,
    divide,
    exponential,
    factored,
    inverse,
    multiply,
    power,
    product_of,
    scaled,
    shortest,
    split,
    subtract,
    tidy,
)
from derive.kernel import Context
from derive.moves.chain import own_split
from derive.moves.forms import Square, squares_of
from derive.moves.square import exponent_of, has_square, in_exponent
from derive.terms import (
    ONE,
    TWO,
    ZERO,
    Add,
    Density,
    E,
    Indicator,
    Neg,
    Pow,
    Relation,
    Sym,
    Term,
    number,
    rewrite,
    substitute,
)

# Gives the centre of a sample's squares a name, or returns it as it is.
Naming = Callable[[Term], Term]


def left_over(integrand: Split, density: Density) -> Term:
    """The constant that completing the square leaves in the exponent."""
    return subtract(*(coefficient_of(part.statistics, ONE) for part in (integrand, own_split(density))))


def rescaling(integrand: Split, density: Density) -> Term:
    """The constant by which the integrand differs from the family's kernel outside the exponential."""
    if integrand.variable.shape:
        return ONE
    ours, theirs = ([f for f in part.factors if f[0] is not E] for part in (integrand, own_split(density)))
    quotient = as_product(by_gamma(divide(product_of(ours), product_of(theirs))))
    # Bases such as 1 + x/s and s + x are one base, once each is divided by its slope.
    monic = [
        (factored(base) if isinstance(base, Add) else base, exponent) for base, exponent in quotient.factors
    ]
    return split(multiply(number(quotient.coefficient), product_of(monic)), integrand.variable).constant


def has_closed_square(term: Term) -> bool:
    return any(isinstance(x, Pow) and isinstance(x.base, Add) and x.exponent is TWO for x in term.walk())


def _at(square: Square, variable: Sym, centre: Term) -> Term:
    return replace(square, residual=tidy(substitute(square.residual, {variable: centre}))).term


def least(context: Context, kernel: Split, entry: Term, naming: Naming = lambda term: term) -> Term | None:
    """The exponent at its peak in one number, where its squares merge into two, and those into one."""
    variable, form = Sym("#entry"), scaled(exponent_of(kernel), Neg(TWO))
    found = squares_of(rewrite(form, lambda part: variable if part is entry else None), variable)
    if found is None or len(found[0]) > 2 or any(square.residual.shape for square in found[0]):
        return None
    squares, rest = [], [found[1]]
    for square in found[0]:
        if square.plate:
            weight, pull = square.curvature(variable)
            if not context.holds(Relation(weight, ">", ZERO)):
                return None
            centre = naming(shortest(divide(pull, weight)))
            rest.append(_at(square, variable, centre))
            square = Square(subtract(centre, variable), weight)
        squares.append(square)
    squares.sort(key=lambda square: square.design(variable)[0] is ONE)
    if len(squares) == 2:
        if squares[1].design(variable)[0] is not ONE:
            return None
        (slope, centre), mean = squares[0].design(variable), squares[1].design(variable)[1]
        spread = add(inverse(squares[0].precision), divide(power(slope, TWO), squares[1].precision))
        rest.append(Square(subtract(centre, multiply(slope, mean)), inverse(common_factor(spread))).term)
    return scaled(add(*rest), in_exponent(ONE))


def _exponent(context: Context, kernel: Split, density: Density, naming: Naming) -> Term:
    """A completed square leaves a sum of squares, whose sign shows."""
    family, centre = own_split(density), density.summary("mean")
    if not (centre and centre.formula in density.arguments and density.at in exponent_of(family).walk()):
        return left_over(kernel, density)
    if not (has_square(family) or has_square(kernel)):
        return ZERO
    if kernel.plates and not density.at.shape and (merged := least(context, kernel, density.at, naming)):
        return merged
    if density.at.shape and any(isinstance(part, Indicator) for part in exponent_of(kernel).walk()):
        # A group may be empty, and the kernel then cannot take the squares at their centre apart.
        return left_over(kernel, density)
    return rewrite(exponent_of(kernel), lambda part: centre.formula if part is density.at else None)


def normaliser(density: Density, factoring: bool = False) -> Term:
    """The integral of the family's own kernel. With its bases in factors, more of it cancels."""
    value = divide(ONE, own_split(density).constant, sink="all")
    if not factoring:
        return value
    whole = as_product(value)
    factors = [(base if base is E else factored(base), exponent) for base, exponent in whole.factors]
    return multiply(divide(value, product_of(whole.factors)), product_of(factors), sink="all")


def residue(context: Context, kernel: Split, density: Density, naming: Naming = lambda term: term) -> Term:
    """The kernel over the density, for one entry."""
    exponent = _exponent(context, kernel, density, naming)
    squared = bool(kernel.plates) and has_square(kernel)
    return multiply(
        normaliser(density, squared), rescaling(kernel, density), exponential(exponent), sink="all"
    )
