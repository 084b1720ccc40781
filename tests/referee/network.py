"""A model with plates as a list of nodes, and its log joint as one factor for each entry."""

import functools
import math
import re
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import betaln, gammaln, xlog1py, xlogy


def _binomial(x, n, p):
    return xlogy(x, p) + xlog1py(n - x, -p) - math.log(n + 1) - betaln(x + 1, n - x + 1)


def _gamma(x, shape, rate):
    return xlogy(shape, rate) + xlogy(shape - 1, x) - rate * x - gammaln(shape)


def variance_of(var=None, precision=None):
    return 1 / precision if var is None else var


def _normal(x, mean, **spread):
    var = variance_of(**spread)
    return -((x - mean) ** 2) / (2 * var) - np.log(2 * math.pi * var) / 2


LOG_DENSITY = {
    "Normal": _normal,
    "Gamma": _gamma,
    "Binomial": _binomial,
    "Bernoulli": lambda x, p: _binomial(x, 1, p),
    "Exponential": lambda x, rate: _gamma(x, 1, rate),
    "InverseGamma": lambda x, shape, scale: _gamma(1 / x, shape, scale) - 2 * np.log(x),
    "Poisson": lambda x, rate: xlogy(x, rate) - rate - gammaln(x + 1),
    "Beta": lambda x, alpha, beta: xlogy(alpha - 1, x) + xlog1py(beta - 1, -x) - betaln(alpha, beta),
    "Categorical": lambda x, p: math.log(p[x - 1]),
    "Dirichlet": lambda x, alpha: xlogy(np.subtract(alpha, 1), x).sum() - log_beta(alpha),
    "DiscreteUniform": lambda _, lower, upper: -math.log(upper - lower + 1),
    "PointMass": lambda x, at: np.where(at == x, 0, -np.inf),
    "kernel": lambda _, height: math.log(height),
}


def log_beta(alpha):
    return gammaln(alpha).sum() - gammaln(sum(alpha))


@functools.cache
def _compiled(text):
    return compile(text.replace("sigma^2", "sigma2"), text, "eval")


class _Entries:
    def __init__(self, scope, name):
        self.scope, self.name = scope, name

    def __getitem__(self, at):
        return self.scope.read((self.name, at if isinstance(at, tuple) else (at,)))


class Scope:
    """Evaluates the generator's own formulas. A state maps an entry, as (name, indices), to its value."""

    def __init__(self, state, indices=None):
        self.state, self.indices, self.seen = state, indices or {}, set()

    def read(self, entry):
        self.seen.add(entry)
        return self.state[entry]

    def __getitem__(self, name):
        name = name.replace("sigma2", "sigma^2")
        if name in self.indices:
            return self.indices[name]
        return self.read((name, ())) if (name, ()) in self.state else _Entries(self, name)

    def __call__(self, text):
        return eval(_compiled(text), {}, self)


def places(plates, state):
    """Each setting of the indices. A plate is (index, first, last), and may depend on those before it."""
    found = [{}]
    for index, first, last in plates:
        found = [
            outer | {index: k}
            for outer in found
            for k in range(Scope(state, outer)(first), Scope(state, outer)(last) + 1)
        ]
    return found


def written(name, plates):
    return f"{name}[{','.join(plate[0] for plate in plates)}]" if plates else name


def nested(entries):
    """A mapping from indices to values, as lists of lists."""
    if () in entries:
        return entries[()]
    heads = sorted({at[0] for at in entries})
    return [nested({at[1:]: x for at, x in entries.items() if at[0] == head}) for head in heads]


@dataclass
class Node:
    name: str
    plates: tuple
    family: str
    arguments: dict
    # Of an unknown: real, positive, unit, signed (real, with a jump at 0), simplex, or a range of integers.
    domain: str | range | None = None

    def __str__(self):
        positional = self.family in ("PointMass", "kernel", "DiscreteUniform")
        arguments = ", ".join(x if positional else f"{key}={x}" for key, x in self.arguments.items())
        ranges = "".join(f", {index} = {first}..{last}" for index, first, last in self.plates)
        return f"{written(self.name, self.plates)} ~ {self.family}({arguments}){ranges}"


@dataclass
class Factor:
    node: Node
    indices: dict
    entries: frozenset = frozenset()

    @property
    def entry(self):
        return self.node.name, tuple(self.indices.values())

    def arguments(self, state):
        return {key: Scope(state, self.indices)(text) for key, text in self.node.arguments.items()}

    def log(self, state):
        return LOG_DENSITY[self.node.family](state[self.entry], **self.arguments(state))

    def traced(self, state):
        """With the entries that it reads, which depend on the labels."""
        scope = Scope(state, self.indices)
        for text in self.node.arguments.values():
            scope(text)
        return replace(self, entries=frozenset({self.entry, *scope.seen}))


@dataclass
class Network:
    nodes: list = field(default_factory=list)  # Parents first.
    state: dict = field(default_factory=dict)  # The knowns, and one value of every unknown.
    implied: set = field(default_factory=set)  # Sizes that the data show.
    parts: set = field(default_factory=set)
    function: str | None = None  # Of scalar unknowns. Its name is delta.
    row: dict = field(default_factory=dict)  # The entries that one more observation adds or changes.

    @property
    def unknowns(self):
        return {node.name: node for node in self.nodes if node.domain}

    def statements(self, function=False):
        return [*map(str, reversed(self.nodes)), *([f"delta = {self.function}"] if function else [])]

    def entries(self, *names):
        return [entry for entry in self.state if entry[0] in names]

    def values(self, without):
        used = set(re.findall(r"sigma\^2|\w+", " ".join(self.statements()))) - {*without, *self.implied}
        names = dict.fromkeys(name for name, _ in self.state if name in used)
        return {name: nested({e[1]: self.state[e] for e in self.entries(name)}) for name in names}

    def factors(self, state):
        return [Factor(node, at).traced(state) for node in self.nodes for at in places(node.plates, state)]
