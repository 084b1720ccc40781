"""When an integral over the positive definite matrices is infinite."""

from derive.kernel.existence import Existence, Integrand
from derive.kernel.field import Undecided
from derive.kernel.judge import establish
from derive.kernel.seal import SEAL
from derive.terms import (
    ONE,
    ZERO,
    Add,
    Dot,
    Inverse,
    Mul,
    Neg,
    Pow,
    Relation,
    Term,
    Transpose,
    call,
    minus,
)


def diverges(integrand: Integrand, power: Term, weight: Term, inverted: bool) -> Existence:
    """For |Σ|^power exp(−tr(weight × Σ)), or with Σ⁻¹ in the trace.

    By Ingham and Siegel, ∫ |Λ|^c exp(−tr(WΛ)) dΛ is finite exactly if c > −1 and W is positive definite.
    Putting Λ = Σ⁻¹ brings the factor |Λ|^(−d − 1).
    """
    scope, (variable, *others) = integrand.scope, integrand.variables
    whole_cone = integrand.conditions == [Relation(ZERO, "<", variable)] and len(variable.shape) == 2
    if others or not (whole_cone and integrand.exact) or variable in power.free | weight.free:
        raise Undecided("the integral is not over one positive definite matrix")
    trace = call("trace", Dot((weight, Inverse(variable) if inverted else variable)))
    kernel = Mul((Pow(call("det", variable), power), call("exp", Neg(trace))))
    establish(scope.context, integrand.term, "propto", kernel, frozenset((variable,)))
    order = minus(Neg(power), Add((variable.shape[0], ONE))) if inverted else power
    symmetric = weight
    if not scope.context.normalising(lambda normal: normal.matrices.equal(Transpose(weight), weight)):
        symmetric = Add((weight, Transpose(weight)))
    for condition in (Relation(order, ">", Neg(ONE)), Relation(symmetric, ">", ZERO)):
        if scope.truth(condition) is False:
            return Existence(SEAL, False, integrand, failed=condition)
    raise Undecided("neither condition was shown to fail")
