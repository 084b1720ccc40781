"""Generated identities and near-identities, with the kernel's verdict on each held against the oracle.

Run as a script for a long search: `python tests/identities.py 100000`.
"""

import random
import sys
from collections import Counter
from fractions import Fraction

import oracle
from oracle import mp

from derive.kernel import Context
from derive.printing import source
from derive.search.counterexamples import decide
from derive.terms import (
    HALF,
    ONE,
    TWO,
    ZERO,
    Add,
    Big,
    Derivative,
    Div,
    Dot,
    Identity,
    Indexed,
    Indicator,
    Inverse,
    Mul,
    Neg,
    Pow,
    Relation,
    Span,
    Sym,
    Transpose,
    call,
    minus,
    number,
    rewrite,
    substitute,
)  # fmt: skip
from derive.terms.vectors import Blocks, Unit, entry_of_vector

a, b, c, u, x, y, z, k, e, n, m, i, j, d, theta, hidden = map(
    Sym, ["a", "b", "c", "u", "x", "y", "z", "k", "e", "n", "m", "i", "j", "d", "theta", "h"]
)

s, p, w = map(Sym, "spw")
A, B, M, N = (Sym(name, (d, d)) for name in "ABMN")
v, r, q = (Sym(name, (d, ONE)) for name in "vrq")
POSITIVE, REAL = [1, 2, 3, "1/2", "1/4", "3/2"], [0, 0, 1, -1, 2, -2, "1/2", "-1/2", "-3/2"]
# The values that the oracle tries include every boundary that the facts allow.
VALUES = {
    a: POSITIVE, b: POSITIVE, theta: POSITIVE, c: [-1, -2, "-1/2"], u: ["1/2", "1/4", "7/8"], x: REAL, y: REAL,
    z: [0, *POSITIVE], k: [0, 1, 2, 3], e: [0, 1], n: [1, 1, 2, 3], m: [1, 2, 4], d: [1, 2, 2, 3],
}  # fmt: skip
LISTS = {s: (i, n, REAL), p: (i, n, POSITIVE), w: (j, m, [0, *POSITIVE])}
FACTS = [Relation(name, ">", ZERO) for name in (a, b, theta, u, Indexed(p, i), A, B)]
FACTS += [Relation(name, ">=", ZERO) for name in (z, k, e, Indexed(w, j))]
FACTS += [Relation(c, "<", ZERO), Relation(u, "<", ONE), Relation(e, "<=", ONE), Relation(d, ">=", ONE)]


def context():
    plain = Context().indexing(i, n).indexing(j, m).whole(k, e, d).assume(*FACTS)
    return plain.define(hidden, Mul((a, theta)))


def log(t):
    return call("log", t)


def exp(t):
    return call("exp", t)


def sqrt(t):
    return call("sqrt", t)


def gamma(t):
    return call("gamma", t)


def mul(*factors):
    return Mul(factors)


def add(*terms):
    return Add(terms)


def dot(*factors):
    return Dot(factors)


def below(left, right, sign="<="):
    return Indicator((Relation(left, sign, right),))


def total(body):
    return Big("sum", body, i, n)


def product(body):
    return Big("prod", body, i, n)


def largest(body):
    return Big("max", body, i, n)


# What students write. Some hold always, some under conditions on f, g and h, and some never.
SCALAR = [
    lambda f, g, h: (sqrt(Pow(f, TWO)), f),
    lambda f, g, h: (sqrt(Pow(f, TWO)), call("abs", f)),
    lambda f, g, h: (Pow(sqrt(f), TWO), f),
    lambda f, g, h: (sqrt(mul(f, g)), mul(sqrt(f), sqrt(g))),
    lambda f, g, h: (sqrt(mul(f, f, g)), mul(f, sqrt(g))),
    lambda f, g, h: (sqrt(Div(f, g)), Div(sqrt(mul(f, g)), g)),
    lambda f, g, h: (log(mul(f, g)), add(log(f), log(g))),
    lambda f, g, h: (log(Pow(f, g)), mul(g, log(f))),
    lambda f, g, h: (log(Pow(f, TWO)), mul(TWO, log(call("abs", f)))),
    lambda f, g, h: (log(add(f, g)), add(log(f), log(add(ONE, Div(g, f))))),
    lambda f, g, h: (exp(mul(g, log(f))), Pow(f, g)),
    lambda f, g, h: (exp(mul(HALF, log(mul(f, f, g, g)))), mul(f, g)),
    lambda f, g, h: (Pow(Pow(f, g), h), Pow(f, mul(g, h))),
    lambda f, g, h: (Pow(Pow(f, TWO), g), Pow(f, mul(TWO, g))),
    lambda f, g, h: (Pow(mul(f, g), h), mul(Pow(f, h), Pow(g, h))),
    lambda f, g, h: (Pow(f, add(g, h)), mul(Pow(f, g), Pow(f, h))),
    lambda f, g, h: (Div(mul(f, g), mul(f, h)), Div(g, h)),
    lambda f, g, h: (Div(minus(mul(f, f), mul(g, g)), minus(f, g)), add(f, g)),
    lambda f, g, h: (Div(ONE, add(Div(ONE, f), Div(ONE, g))), Div(mul(f, g), add(f, g))),
    lambda f, g, h: (mul(ZERO, f), ZERO),
    lambda f, g, h: (call("abs", mul(f, g)), mul(f, call("abs", g))),
    lambda f, g, h: (call("abs", add(f, g)), add(call("abs", f), call("abs", g))),
    lambda f, g, h: (call("abs", minus(f, g)), minus(call("max", f, g), call("min", f, g))),
    lambda f, g, h: (call("max", mul(h, f), mul(h, g)), mul(h, call("max", f, g))),
    lambda f, g, h: (call("max", f, add(f, g)), add(f, g)),
    lambda f, g, h: (gamma(add(f, ONE)), mul(f, gamma(f))),
    lambda f, g, h: (Div(gamma(add(f, TWO)), gamma(f)), mul(f, add(f, ONE))),
    lambda f, g, h: (gamma(add(f, below(g, h))), mul(gamma(f), Pow(f, below(g, h)))),
    lambda f, g, h: (call("binomial", add(f, g), f), call("binomial", add(f, g), g)),
    lambda f, g, h: (mul(below(f, h), below(g, h)), below(call("max", f, g), h)),
    lambda f, g, h: (mul(below(f, h), below(g, h)), below(call("min", f, g), h)),
    lambda f, g, h: (below(f, g), below(f, g, "<")),
    lambda f, g, h: (below(f, g), below(mul(h, f), mul(h, g))),
    lambda f, g, h: (below(f, g), below(Pow(f, TWO), Pow(g, TWO))),
    lambda f, g, h: (below(f, g), below(Div(ONE, g), Div(ONE, f))),
    lambda f, g, h: (below(f, g), below(exp(f), exp(g))),
    lambda f, g, h: (below(f, g), ONE),
    lambda f, g, h: (below(ZERO, f, "<"), ONE),
    lambda f, g, h: (below(exp(f), ONE, "<"), ONE),
    lambda f, g, h: (below(ZERO, log(f), "<"), ONE),
    lambda f, g, h: (mul(below(f, g), Div(h, minus(g, f))), Div(mul(h, below(f, g, "<")), minus(g, f))),
    lambda f, g, h: (mul(below(f, g), call("max", f, g)), mul(below(f, g), g)),
    lambda f, g, h: (add(mul(below(f, g), h), ONE), add(h, ONE)),
    lambda f, g, h: (Pow(f, e), add(mul(e, f), minus(ONE, e))),
    lambda f, g, h: (call("cos", minus(f, g)), add(*(mul(call(t, f), call(t, g)) for t in ("cos", "sin")))),
    lambda f, g, h: (Derivative(mul(theta, log(f)), theta), add(log(f), Div(mul(theta, Derivative(f, theta)), f))),
    lambda f, g, h: (Derivative(mul(theta, f), theta), f),
]  # fmt: skip
# Here f and g may involve the index.
SUMS = [
    lambda f, g, h: (total(mul(f, g)), mul(total(f), total(g))),
    lambda f, g, h: (total(mul(h, f)), mul(h, total(f))),
    lambda f, g, h: (total(add(f, h)), add(total(f), h)),
    lambda f, g, h: (total(add(f, h)), add(total(f), mul(n, h))),
    lambda f, g, h: (total(Div(f, g)), Div(total(f), total(g))),
    lambda f, g, h: (total(Div(add(f, h), g)), add(total(Div(f, g)), mul(h, total(Div(ONE, g))))),
    lambda f, g, h: (Pow(total(f), TWO), total(mul(f, total(f)))),
    lambda f, g, h: (Pow(total(f), TWO), total(Pow(f, TWO))),
    lambda f, g, h: (total(mul(f, total(g))), total(total(mul(f, g)))),
    lambda f, g, h: (total(Big("sum", mul(f, Indexed(w, j)), j, m)), mul(total(f), Big("sum", Indexed(w, j), j, m))),
    lambda f, g, h: (total(Pow(minus(f, Div(total(f), n)), TWO)), minus(total(mul(f, f)), Div(Pow(total(f), TWO), n))),
    lambda f, g, h: (Div(mul(minus(n, ONE), total(f)), minus(n, ONE)), total(f)),
    lambda f, g, h: (total(f), Big("sum", substitute(f, {i: j}), j, n)),
    lambda f, g, h: (total(h), Big("sum", h, j, m)),
    lambda f, g, h: (product(mul(h, f)), mul(Pow(h, n), product(f))),
    lambda f, g, h: (product(Pow(h, f)), Pow(h, total(f))),
    lambda f, g, h: (product(Pow(f, h)), Pow(product(f), h)),
    lambda f, g, h: (product(exp(f)), exp(total(f))),
    lambda f, g, h: (log(product(f)), total(log(f))),
    lambda f, g, h: (sqrt(product(mul(f, f))), product(f)),
    lambda f, g, h: (product(below(f, h)), below(largest(f), h)),
    lambda f, g, h: (product(below(h, f)), below(h, largest(f))),
    lambda f, g, h: (product(below(f, h)), below(total(f), mul(n, h))),
    lambda f, g, h: (largest(add(f, g)), add(largest(f), largest(g))),
    lambda f, g, h: (largest(mul(h, f)), mul(h, largest(f))),
    lambda f, g, h: (below(largest(f), total(f)), ONE),
    lambda f, g, h: (below(total(f), mul(n, largest(f))), ONE),
    lambda f, g, h: (below(largest(f), largest(g)), ONE),
    lambda f, g, h: (total(minus(largest(f), f)), total(call("abs", minus(largest(f), f)))),
    lambda f, g, h: (total(minus(largest(f), g)), total(call("abs", minus(largest(f), g)))),
    lambda f, g, h: (total(below(f, i, "=")), ONE),
    lambda f, g, h: (total(below(h, i, "=")), ONE),
]  # fmt: skip
T, inv, qi = Transpose, Inverse, Indexed(q, i)
place = Sym("l")


def at(vector):
    return entry_of_vector(vector, place)


def diag(weight, size=d):
    return Big("sum", mul(weight, dot(Unit(place, d), T(Unit(place, d)))), place, size)


def stack(*blocks):
    return Blocks(blocks, (d, d), (d, d) if len(blocks) == 4 else (ONE,))


def lifted(F):
    return add(mul(a, Identity(d)), mul(Pow(x, TWO), F))


def bordered(F, corner):
    return Blocks((F, v, T(v), corner), (d, ONE), (d, ONE))


PARTS = [
    lambda F, G, H: (dot(T(add(v, dot(inv(lifted(F)), r))), lifted(F), v), add(dot(T(v), lifted(F), v), dot(T(r), v))),
    lambda F, G, H: (dot(G, lifted(F), add(H, inv(lifted(F)))), add(dot(G, lifted(F), H), G)),
    lambda F, G, H: (dot(inv(lifted(F)), G, lifted(F)), G),
    lambda F, G, H: (dot(inv(add(Identity(d), dot(v, T(v)), dot(r, T(r)))), add(Identity(d), dot(v, T(v)), dot(r, T(r)), F)), Identity(d)),
    lambda F, G, H: (dot(F, inv(add(Identity(d), dot(v, T(v))))), minus(F, Div(dot(F, v, T(v)), add(ONE, dot(T(v), v))))),
    lambda F, G, H: (dot(T(v), diag(place), F, v), Big("sum", mul(place, at(v), at(dot(F, v))), place, d)),
    lambda F, G, H: (dot(T(v), diag(place), F, v), Big("sum", mul(place, at(v), at(dot(T(F), v))), place, d)),
    lambda F, G, H: (dot(diag(at(v)), diag(at(r)), F), dot(diag(mul(at(v), at(r))), F)),
    lambda F, G, H: (dot(diag(at(v)), F, diag(at(r))), dot(diag(mul(at(v), at(r))), F)),
    lambda F, G, H: (dot(diag(ONE), F), F),
    lambda F, G, H: (dot(diag(ONE, n), F), F),
    lambda F, G, H: (dot(diag(ONE, Span(TWO, add(d, ONE))), F), F),
    lambda F, G, H: (dot(diag(at(v)), r), dot(diag(at(r)), v)),
    lambda F, G, H: (inv(add(diag(exp(at(v))), mul(a, F))), diag(Div(ONE, add(exp(at(v)), a)))),
    lambda F, G, H: (inv(diag(at(v))), diag(Div(ONE, at(v)))),
    lambda F, G, H: (call("det", mul(a, diag(exp(at(v))))), mul(Pow(a, d), exp(Big("sum", at(v), place, d)))),
    lambda F, G, H: (call("trace", diag(at(dot(F, v)))), Big("sum", at(dot(F, v)), place, d)),
    lambda F, G, H: (Big("sum", mul(at(dot(F, v)), Unit(place, d)), place, d), dot(F, v)),
    lambda F, G, H: (dot(stack(F, G, H, F), stack(v, r)), stack(add(dot(F, v), dot(G, r)), add(dot(H, v), dot(F, r)))),
    lambda F, G, H: (dot(stack(F, G, H, F), stack(v, r)), stack(add(dot(F, v), dot(H, r)), add(dot(G, v), dot(F, r)))),
    lambda F, G, H: (T(stack(F, G, H, F)), stack(T(F), T(H), T(G), T(F))),
    lambda F, G, H: (T(stack(F, G, H, F)), stack(F, H, G, F)),
    lambda F, G, H: (inv(stack(F, ZERO, ZERO, G)), stack(inv(F), ZERO, ZERO, inv(G))),
    lambda F, G, H: (call("trace", stack(F, G, H, G)), call("trace", add(F, G))),
    lambda F, G, H: (call("det", stack(add(F, dot(H, inv(G), T(H))), H, T(H), G)), mul(call("det", F), call("det", G))),
    lambda F, G, H: (call("det", stack(F, H, T(H), G)), mul(call("det", F), call("det", G))),
    lambda F, G, H: (call("abs", call("det", stack(F, H, T(H), G))), call("det", stack(F, H, T(H), G))),
    lambda F, G, H: (call("det", bordered(add(F, Div(dot(v, T(v)), a)), a)), mul(a, call("det", F))),
]  # fmt: skip
MATRICES = [
    lambda F, G, H: (dot(F, G), dot(G, F)),
    lambda F, G, H: (T(dot(F, G)), dot(T(G), T(F))),
    lambda F, G, H: (T(dot(F, G)), dot(T(F), T(G))),
    lambda F, G, H: (T(F), F),
    lambda F, G, H: (dot(inv(F), F, G), G),
    lambda F, G, H: (dot(inv(F), G, F), G),
    lambda F, G, H: (inv(add(F, G)), add(inv(F), inv(G))),
    lambda F, G, H: (inv(add(inv(F), inv(G))), dot(F, inv(add(F, G)), G)),
    lambda F, G, H: (inv(add(inv(F), inv(G))), dot(F, G, inv(add(F, G)))),
    lambda F, G, H: (inv(add(inv(F), dot(T(H), inv(G), H))), minus(F, dot(F, T(H), inv(add(G, dot(H, F, T(H)))), H, F))),
    lambda F, G, H: (inv(add(inv(F), dot(T(H), inv(G), H))), minus(F, dot(F, H, inv(add(G, dot(H, F, T(H)))), T(H), F))),
    lambda F, G, H: (call("trace", dot(F, G, H)), call("trace", dot(G, H, F))),
    lambda F, G, H: (call("trace", dot(F, G, H)), call("trace", dot(G, F, H))),
    lambda F, G, H: (dot(T(v), F, r), dot(T(r), F, v)),
    lambda F, G, H: (dot(T(v), F, r), call("trace", dot(F, r, T(v)))),
    lambda F, G, H: (dot(T(v), F, r), call("trace", dot(F, v, T(r)))),
    lambda F, G, H: (total(dot(T(qi), F, qi)), call("trace", dot(F, total(dot(qi, T(qi)))))),
    lambda F, G, H: (total(dot(qi, T(qi), F, v)), total(mul(dot(T(v), F, qi), qi))),
    lambda F, G, H: (total(dot(qi, T(qi), F)), dot(F, total(dot(qi, T(qi))))),
    lambda F, G, H: (call("det", mul(a, F)), mul(Pow(a, d), call("det", F))),
    lambda F, G, H: (call("det", mul(a, F)), mul(a, call("det", F))),
    lambda F, G, H: (call("det", inv(F)), Div(ONE, call("det", F))),
    lambda F, G, H: (call("det", add(F, dot(v, T(r)))), mul(call("det", F), add(ONE, dot(T(r), inv(F), v)))),
    lambda F, G, H: (call("det", add(F, dot(v, T(v)))), mul(call("det", F), add(ONE, dot(T(v), inv(F), v)))),
    lambda F, G, H: (call("abs", dot(T(v), F, v)), dot(T(v), F, v)),
    lambda F, G, H: (call("abs", call("trace", F)), call("trace", F)),
    lambda F, G, H: (call("abs", call("det", F)), call("det", F)),
]  # fmt: skip


class Generator(random.Random):
    def scalar(self, depth, indexed=False):
        if depth <= 0:
            if indexed and self.random() < 0.7:
                return self.choice([Indexed(s, i), Indexed(p, i), Indexed(p, i)])
            return self.choice([a, a, b, c, u, x, y, z, k, e, n, theta, hidden, ONE, TWO, HALF, number(3)])
        f, g = (self.scalar(depth - self.choice([1, 1, 2]), indexed) for _ in "fg")
        inner = self.scalar(depth - 1, True)
        return self.choice(
            [add(f, g), add(f, g), minus(f, g), minus(ONE, f), mul(f, g), mul(f, g), Div(f, g), Neg(f), Pow(f, TWO),
             Pow(f, g), exp(f), log(f), sqrt(f), call("abs", f), call("max", f, g), total(inner), largest(inner)]
        )  # fmt: skip

    def matrix(self, depth):
        if depth <= 0:
            return self.choice([A, A, B, B, M, N, Identity(d), dot(v, T(v))])
        F, G = self.matrix(depth - 1), self.matrix(depth - 1)
        weighted = mul(self.scalar(0), F)
        return self.choice(
            [add(F, G), add(F, G), minus(F, G), dot(F, G), dot(T(G), F, G), T(F), inv(F), weighted]
        )

    def case(self):
        kind, depths = self.random(), [self.choice([0, 0, 0, 1, 1, 2]) for _ in "fgh"]
        if kind < 0.55:
            left, right = self.choice(SCALAR)(*map(self.scalar, depths))
        elif kind < 0.82:
            left, right = self.choice(SUMS)(*map(self.scalar, depths, (True, True, False)))
        else:
            left, right = self.choice(MATRICES + PARTS)(*map(self.matrix, depths))
        if self.random() < 0.1:
            old = self.choice(
                [part for part in right.walk() if part in VALUES and part not in (n, m, d)] or [x]
            )
            right = rewrite(right, lambda part: self.scalar(0) if part is old is not theta else None)
        link = "eq" if left.shape else self.choice(["eq", "eq", "eq", "propto", "const"])
        if link != "eq":
            right = (mul if link == "propto" else add)(self.scalar(self.choice([0, 1])), right)
        return left, link, right

    def facts(self, left):
        """Further assumptions, about parts of the case itself so that they bear on it."""
        parts = [
            p
            for p in left.walk()
            if not p.shape and p.nodes < 9 and not isinstance(p, Relation | Indicator | Span)
        ]
        parts = [
            part
            for part in parts
            if part.free and part.free.isdisjoint((j, place)) and part not in (i, d, *LISTS)
        ] or [x]
        sides = [[self.choice([*parts, *parts, ZERO, ONE, self.scalar(1)]) for _ in "lr"] for _ in range(3)]
        return [
            Relation(f, self.choice(["<", "<="]), g)
            for f, g in sides[: self.choice([0, 0, 1, 2, 3])]
            if f is not g
        ]

    def point(self):
        def one(pool):
            value = Fraction(self.choice(pool))
            return mp.mpf(value.numerator) / value.denominator

        point = {name: one(pool) for name, pool in VALUES.items()}
        point |= {
            name: [one(pool) for _ in range(int(point[size]))] for name, (_, size, pool) in LISTS.items()
        }
        return point

    def matrices(self, point):
        def table(columns):
            return mp.matrix([[self.randint(-2, 2) for _ in range(columns)] for _ in range(size)])

        size = int(point[d])
        roots = {name: table(size) for name in (A, B)}
        point = point | {name: root * root.T + mp.eye(size) for name, root in roots.items()}
        return point | {
            M: table(size),
            N: table(size),
            v: table(1),
            r: table(1),
            q: [table(1) for _ in point[s]],
        }


def _sides(left, right, point):
    spelled = (substitute(side, {hidden: mul(a, theta)}) for side in (left, right))
    return [oracle.evaluate(side, point) for side in spelled]


def _allowed(facts, point):
    entries = range(1, int(point[n]) + 1)
    try:
        return all(_sides(fact, fact, point | {i: entry})[0] for fact in facts for entry in entries)
    except oracle.Undefined:
        return False


def _false_somewhere(generator, facts, left, link, right):
    shaped = any(symbol.shape for term in (left, right, *facts) for symbol in term.free)
    for _ in range(12 + 10 * len(facts)):
        point = generator.matrices(generator.point()) if shaped else generator.point()
        other = point | {theta: generator.point()[theta]}
        try:
            other = other if _allowed(facts, other) else point
            if _allowed(facts, point) and not oracle.linked(
                link, _sides(left, right, point), _sides(left, right, other), 1e-9
            ):
                return True
        except oracle.Undefined:
            return True
        except oracle.TooBig:
            continue
    return False


def _refutes(found, facts, left, link, right):
    points = [oracle.floats(point) for point in found.points]
    try:
        if not all(_allowed([*facts, *FACTS], point | {j: 1}) for point in points):
            return False
        return not oracle.linked(link, _sides(left, right, points[0]), _sides(left, right, points[-1]), 1e-40)
    except oracle.Undefined:
        return False
    except oracle.TooBig:
        return True


def search(seeds, judge=decide):
    """How often each verdict was given, and the cases in which the oracle disagrees."""
    counts, faults, ranges = Counter(), [], context()
    for seed in seeds:
        generator = Generator(seed)
        left, link, right = generator.case()
        facts = generator.facts(left)
        verdict = judge(ranges.assume(*facts), left, link, right, [theta] * (link != "eq"))
        counts[verdict.status] += 1
        if (verdict.status == "proved" and _false_somewhere(generator, facts, left, link, right)) or (
            verdict.status == "wrong" and not _refutes(verdict.counterexample, facts, left, link, right)
        ):
            faults.append(
                f"{seed} {verdict.status}: {source(left)} {link} {source(right)} if {source(*facts)}"
            )
    return counts, faults


if __name__ == "__main__":
    tally, disagreements = search(range(*map(int, sys.argv[1:])))
    print(*disagreements, dict(tally), sep="\n")
    sys.exit(bool(disagreements))
