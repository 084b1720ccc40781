"""The law of one variable once another is integrated out, found up to a constant and then named."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from derive.algebra import (
    MINUS_ONE,
    add,
    collected,
    common_factor,
    dot,
    factored,
    inverse,
    multiply,
    negate,
    scale_of,
    scaled,
    shortest,
    split,
    subtract,
    tidy,
    weighted,
)
from derive.catalogue import letters_of
from derive.kernel import Context, Derivation, Ground, TooLarge, Undecided, define, rules, start, theorems
from derive.kernel.judge import opened
from derive.moves.chain import NoClosedForm, because, defined, gather_if_matrix, written
from derive.moves.factors import sealed
from derive.moves.integrate import integrate
from derive.moves.match import matches, moved_matches, narrowed
from derive.moves.names import Names
from derive.moves.posterior import Update
from derive.moves.square import has_square
from derive.terms import (
    ONE,
    Add,
    Call,
    Density,
    Div,
    Dot,
    Entrywise,
    Event,
    Indexed,
    Joint,
    Mul,
    Prob,
    Sym,
    Term,
    base_of,
    call,
    events,
    joined,
    juxtaposed,
    rewrite,
    substitute,
)

_LONGEST_HANDED_ON = 16


@dataclass(frozen=True)
class Averaged:
    definitions: list[Derivation]
    lemmas: list[Derivation]
    chain: Derivation
    known: Derivation
    density: Density
    parameters: Sequence[Derivation] = ()


def _determinant_lemma(term: Term) -> Term | None:
    """|A + c u uᵀ| = |A| (1 + c uᵀ A⁻¹ u)."""
    if isinstance(term, Call) and term.function == "det" and isinstance(matrix := term.arguments[0], Add):
        rest, (scale, last) = joined(matrix.terms[:-1]), scale_of(matrix.terms[-1])
        if isinstance(last, Dot) and len(last.factors) == 2 and last.factors[0].shape[1] is ONE:
            form = dot(last.factors[1], inverse(rest), last.factors[0])
            return Mul((call("det", rest), Add((ONE, multiply(scale, form)))))
    return None


def _closed(term: Term, subject: Sym) -> tuple[Term, dict[Sym, Term]]:
    """With a symbol for each centre and each sum of fractions, which matching would multiply out."""
    closed: dict[Term, Sym] = {}

    def symbol(part: Term) -> Sym:
        return closed.setdefault(part, Sym(f"?{len(closed)}"))

    def rule(part: Term) -> Term | None:
        if not isinstance(part, Add) or any(s.shape for s in part.free):
            return None
        if subject not in part.free:
            fractions = (inner for inner in part.walk() if isinstance(inner, Div) and inner.denominator.free)
            return symbol(part) if any(fractions) else None
        terms = collected(part, subject)
        slope, offset = (add(*(c for c, s in terms if (s is ONE) == fixed)) for fixed in (False, True))
        entry = next(statistic for _, statistic in terms if statistic is not ONE)
        linear = len(terms) == 2 and isinstance(entry, Sym | Indexed) and slope in (ONE, MINUS_ONE)
        if linear and isinstance(offset, Add):
            return scaled(subtract(entry, symbol(scaled(offset, negate(slope)))), slope)
        return None

    return rewrite(term, rule), {name: part for part, name in closed.items()}


def _in_factors(term: Term) -> Term:
    """σ² + σ² q as σ² (1 + q), in which the next integral finds its variable."""
    if term.shape:
        return gather_if_matrix(term)
    return min(factored(term), common_factor(term), term, key=lambda candidate: candidate.nodes)


def average(
    context: Context, inner: Density, over: Density, given: Sequence[Sym], names: Names, *grounds: Ground
) -> Averaged:
    """p(x | c) = ∫ p(x | θ, c) p(θ | c) dθ, where `grounds` show that those are `inner` and `over`."""
    subject, variable = base_of(inner.at), base_of(over.at)
    if not inner.law.discrete:
        # One point at the end of the support is neither here nor there.
        ranges = [fact for fact in context.facts if subject in fact.free and not isinstance(fact.right, Prob)]
        context = context.assume(*opened(context, ranges, frozenset((subject,))))
    first = Prob((Event(subject, inner.at),), events(given))
    chain, rule = start(context, first, [subject]), rules.marginal(variable, reduced=rules.MODEL in grounds)
    line = rule.apply(context, chain.first)
    if line is None:
        raise NoClosedForm("the variable cannot be integrated out")
    chain = chain.then("eq", line, because("integrate-out", unknown=variable), rule)
    both = [
        split(written(density, subject, variable), Joint((subject, variable))).kernel
        for density in (inner, over)
    ]
    line = rules.integral_over(context, variable, juxtaposed(both))
    chain = chain.then("propto", line, because("kernels-only"), *grounds)
    # A square keeps the new variable first; elsewhere the old parameter comes before what is added to it.
    ordered = both if has_square(split(both[1], variable)) else both[::-1]
    done = integrate(
        chain, multiply(*ordered, sink="none"), over, names if inner.at is subject else None, merging=True
    )
    chain = done.chain
    kernel = split(tidy(rewrite(chain.last, _determinant_lemma)), subject)
    if rewrite(chain.last, _determinant_lemma) is not chain.last:
        chain = chain.then("propto", kernel.smooth, because("determinant-lemma"))
    term, closed = _closed(kernel.kernel, subject)
    kernel = replace(split(term, subject) if closed else kernel, plates=context.draws[subject].plates)
    support, law = rules.integral_over(context, subject, ONE), inner.law
    kernel = kernel.as_exponentials()
    limits = narrowed(context, (support.lower, support.upper), kernel)
    searches = (matches, moved_matches) if limits else ()
    for match in (m for search in searches if limits for m in search(kernel, limits, law.discrete, law)):
        density = match.density(_in_factors)
        density = tidy(substitute(density, closed)) if closed else density
        try:
            end = chain.then("propto", density, because("kernel-of", family=density.law.family))
            return Averaged(
                done.definitions,
                done.lemmas,
                end,
                theorems.distribution(end, because("both-normalised")),
                density,
            )
        except TooLarge:
            raise
        except Undecided:
            continue
    raise NoClosedForm("the result is the kernel of no known family")


class Marginals:
    """Averages a law over the unknowns that it involves, in the order in which they were eliminated."""

    def __init__(self, joint: Update, context: Context) -> None:
        self._joint, self.context = joint, context
        densities = {base_of(density.at): density for density in joint.densities}
        self.order, self._densities = list(densities), densities
        self.involved = {variable: self._among(context, law) for variable, law in densities.items()}
        # The law of an unknown given the data and some later unknowns.
        self._laws: dict[tuple[Sym, tuple[Sym, ...]], Derivation] = {}

    def _among(self, context: Context, density: Density) -> list[Sym]:
        free = context.unfold(density).free - {base_of(density.at)}
        return [variable for variable in self.order if variable in free]

    def closure(self, variables: Collection[Sym]) -> list[Sym]:
        """With all that their laws involve, unless an earlier average has removed that."""
        found = [variable for variable in self.order if variable in variables]
        if found and (found[0], tuple(found[1:])) in self._laws:
            return found
        for variable in self.order:
            if variable in found:
                found += self.involved[variable]
        return [variable for variable in self.order if variable in found]

    def law(self, variable: Sym, given: Sequence[Sym]) -> Derivation:
        if (variable, tuple(given)) in self._laws:
            return self._laws[variable, tuple(given)]
        return theorems.factor(self._joint.known, variable, given, because("read-off"))

    def _exposed(
        self, context: Context, law: Density, variable: Sym
    ) -> tuple[Context, list[Derivation], Density]:
        """Without the names that hide the variable. A parameter that is linear in it shows its slope."""
        if all(variable not in context.unfold(name).free for name in law.free & context.definitions.keys()):
            return context, [], law
        plates, definitions, arguments = context.draws[base_of(law.at)].plates, list[Derivation](), []
        for argument in tidy(context.unfold(law)).arguments:
            parts = sorted(collected(argument, variable), key=lambda part: part[1] is not ONE)
            if [statistic for _, statistic in parts] != [ONE, variable]:
                arguments.append(argument if argument.shape else shortest(argument))
                continue
            coefficients = [shortest(coefficient) for coefficient, _ in parts]
            if len(plates) == 1 and all(c.free.isdisjoint(self.order) for c in coefficients):
                reasons = because("intercept", unknown=variable), because("slope", unknown=variable)
                for letters, coefficient, reason in zip(("ad", "cg"), coefficients, reasons, strict=True):
                    name = self._joint.names.fresh(*letters)
                    definitions.append(define(context, name, Entrywise(coefficient, plates[0]), reason))
                    context = definitions[-1].context
                coefficients = [definition.first for definition in definitions[-2:]]
            arguments.append(add(coefficients[0], weighted(coefficients[1], variable)))
        return context, definitions, Density(law.law, law.at, tuple(arguments))

    def stages(
        self, context: Context, inner: Density, ground: Ground, waiting: Sequence[Sym] | None = None
    ) -> list[Averaged]:
        """`ground` shows that `inner` is its variable's law given the data and the unknowns in waiting."""
        waiting = self.closure(self._among(context, inner)) if waiting is None else waiting
        stages = []
        for position, variable in enumerate(waiting):
            later = waiting[position + 1 :]
            over = self.law(variable, later)
            assert over.density
            given = [*later, *self._joint.data]
            context, definitions, inner = self._exposed(context, inner, variable)
            stage = average(context, inner, over.density, given, self._joint.names, ground, over)
            stage = replace(stage, definitions=definitions + stage.definitions)
            stages.append(self._shortened(stage, later) if later else stage)
            ground, inner = stages[-1].known, stages[-1].density
            context = ground.context
        return stages

    def _shortened(self, stage: Averaged, later: Sequence[Sym]) -> Averaged:
        """With a sealed name for each long coefficient, lest the parameters swell from stage to stage."""
        law, context = stage.density, stage.known.context
        definitions, arguments = list[Derivation](), list[Term]()
        for keyword, argument in zip(law.law.keywords, law.arguments, strict=True):
            parts = [(argument, ONE)] if argument.shape else collected(argument, Joint(tuple(later)))
            terms = []
            for coefficient, statistic in parts:
                free = context.unfold(coefficient).free
                if coefficient.nodes > _LONGEST_HANDED_ON and free.isdisjoint((*self.order, *context.sizes)):
                    letter, names = letters_of(law.law)[len(arguments)], self._joint.names
                    name = names.updated(None, letter if coefficient is argument else "d", coefficient.shape)
                    reason = because("parameter" if coefficient is argument else "part-of", parameter=keyword)
                    definitions.append(define(context, name, coefficient, reason))
                    context, coefficient = definitions[-1].context, name
                terms.append(multiply(coefficient, statistic))
            changed = any(term.free - argument.free for term in terms)
            arguments.append(add(*terms) if changed else argument)
        if not definitions:
            return stage
        law, reason = (
            Density(law.law, law.at, tuple(arguments)),
            because("use-names", names=defined(definitions)),
        )
        known = theorems.distribution(stage.known.within(context).then("eq", law, reason), reason)
        context = sealed(context, [base_of(name) for name in defined(definitions)], law.conditions)
        return replace(stage, known=known.within(context), density=law, parameters=definitions)

    def of(self, variable: Sym) -> tuple[Derivation, list[Averaged]]:
        """An unknown's law given the data alone, and the stages that lead to it."""
        own = self.law(variable, self.closure(self.involved[variable]))
        with self._joint.names.trying():
            stages = self.stages(self.context, self._densities[variable], own)
        if not stages:
            return own, []
        if any(variable in others for others in self.involved.values()):
            stages[-1] = self._shortened(stages[-1], ())
        self.context = stages[-1].known.context
        for stage in stages:
            assert isinstance(stage.known.first, Prob)
            given = (event.variable for event in stage.known.first.given)
            self._laws[variable, tuple(other for other in given if other in self.order)] = stage.known
        return stages[-1].known, stages
