"""Asks derive about one model with plates, and holds each answer against enumeration."""

import functools
import json
import random
import shlex
from dataclasses import replace

import numpy as np
from composing import compose
from enumeration import FUNCTION, Beyond, total
from judge import IMPOSSIBLE, IMPROPER, TOLERANCE, Judge, Report, _gist, within

import derive

MOST_CONDITIONALS, MOST_COLLAPSED = 4, 2


def _entry(figures, at):
    for k in at:
        figures = figures[k - 1]
    return figures


def _close(stated, true, tolerance=TOLERANCE):
    if stated is None or np.shape(stated) != np.shape(true):
        return False
    return np.allclose(np.array(stated, float), true, rtol=tolerance, atol=tolerance / 10)


class PlateJudge(Judge):
    """Every model that `compose` draws has possible data, a proper posterior and finite variances."""

    def __init__(self, network, report, product=derive):
        self.network, self.report, self.product = network, report, product
        self.random = random.Random(f"judge {report.seed}")
        self.command, self.stage, self.totals = "", "brute force", {}

    def total(self, free, points, function=False, row=False):
        key = tuple(free), points, function, row
        if key not in self.totals:
            network = self.network if function else replace(self.network, function=None)
            self.totals[key] = total(network, free, network.state | (network.row if row else {}), points)
        return self.totals[key]

    def compare(self, subject, stated, truth):
        """`truth` takes a number of grid points. A figure is wrong only if two grids agree on another."""
        try:
            true = truth(100)
            right = _close(stated, true)
            if not right:
                coarse, true = true, truth(170)
                right = _close(stated, true) or (False if _close(coarse, true, TOLERANCE / 3) else None)
        except Beyond as reason:
            right, true = None, reason
        self.check(subject, right, "wrong value", f"{stated}, and by brute force {true}")

    def ask(self, subject, free, function=False, **options):
        """The proof, with a value for every unknown that is not free."""
        statements, values = self.network.statements(function), self.network.values(free)
        words = ["derive", "posterior", *statements]
        for name, value in values.items():
            words += ["--set", f"{name}={json.dumps(value, separators=(',', ':'))}"]
        for key, value in options.items():
            words += [{"of": "--for"}.get(key, f"--{key.replace('_', '-')}"), value]
        self.command = shlex.join(words)
        proof = self.attempt(subject, lambda: self.product.posterior(*statements, values=values, **options))
        if isinstance(proof, Exception):
            false = IMPOSSIBLE.search(str(proof)) or IMPROPER.search(str(proof))
            if "cannot be given a value" not in str(proof) or options.get("of") in free:
                self.find("WRONG" if false else "refused", f"{subject} refused: {_gist(proof)}", proof)
            return None
        if proof is not None:
            self.attempt(f"{subject}, as text", proof.text)
            self.attempt(f"{subject}, as JSON", proof.json)
            proper = proof.verdict != "improper" and proof.proper is not False
            self.check("verdict", proper, "improper, but it is proper")
        return proof

    def summaries(self, subject, numbers, name, truth):
        """Whether any figure was stated. `truth` takes an entry and a number of grid points."""
        readers = {
            "mean": lambda found, entry: found.mean(entry),
            "variance": lambda found, entry: found.variance(entry),
            "probabilities": lambda found, entry: found.tables[entry],
        }
        entries = [FUNCTION] if name == "delta" else self.network.entries(name)
        kinds = [kind for kind in readers if name in (numbers or {}).get(kind, {})]
        for kind in kinds:
            try:
                stated = [_entry(numbers[kind][name], at) for _, at in entries]
            except (TypeError, IndexError):
                self.find("WRONG", f"{subject} {kind}: wrong shape", f"{name}: {numbers[kind][name]}")
                continue
            read = readers[kind]
            self.compare(
                f"{subject} {kind}",
                stated,
                lambda points, read=read: np.array([read(truth(entry, points), entry) for entry in entries]),
            )
        finite = name != "delta" and isinstance(self.network.unknowns[name].domain, range)
        return "probabilities" in kinds if finite else bool(kinds)

    def describe(self, name):
        node = self.network.unknowns[name]
        return node.family + "[]" * bool(node.plates)

    def conditional(self, name, hidden=()):
        subject = "collapsed" if hidden else "conditional"
        options = {"of": name} | ({"integrate_out": ",".join(hidden)} if hidden else {})
        own, others = self.network.entries(name), self.network.entries(*hidden)
        proof = self.ask(subject, [name, *hidden], **options)
        if proof is None:
            return
        if self.summaries(subject, proof.numbers, name, lambda _, points: self.total(own + others, points)):
            return
        # Entries that depend on one another are each given the rest.
        if len(own) > 1 and proof.numbers is None:
            proof = self.ask(subject, hidden, **options)
            if proof and self.summaries(
                subject, proof.numbers, name, lambda entry, points: self.total([entry, *others], points)
            ):
                return
        without = f" without {', '.join(sorted(set(map(self.describe, hidden))))}" if hidden else ""
        self.find("undecided", f"{subject}: {self.describe(name)}{without}")

    def every_conditional(self):
        if proof := self.ask("all", self.network.unknowns, of="all"):
            for name in self.network.unknowns:
                if not proof.conditionals.get(name.removesuffix("^2")) and not proof.conditionals.get(name):
                    self.find("note", f"all: no family for {self.describe(name)}")

    def joint(self):
        unknowns = self.network.unknowns
        everything = functools.partial(self.total, self.network.entries(*unknowns))
        proof = self.ask("joint", unknowns)
        if proof is None:
            return
        numbers = proof.numbers or {}
        stated = [self.summaries("joint", numbers, n, lambda _, points: everything(points)) for n in unknowns]
        if numbers.get("log_evidence") is not None:
            self.compare("evidence", numbers["log_evidence"], lambda points: everything(points).log)
        elif all(stated) and "flat" not in self.network.parts:
            self.find("undecided", "evidence")
        if not all(stated):
            self.find(
                "undecided", f"joint, {proof.verdict}: {', '.join(sorted(set(map(self.describe, unknowns))))}"
            )
        if not any(stated):
            return
        if self.network.row:
            self.predictive(everything)
        if self.network.function and (proof := self.ask("function", unknowns, function=True, of="delta")):
            if not self.summaries(
                "function", proof.numbers, "delta", lambda _, n: everything(n, function=True)
            ):
                self.find("undecided", "function", self.network.function)

    def predictive(self, everything):
        new = ",".join(f"{name}={x}" for (name, at), x in self.network.row.items() if at)
        if proof := self.ask("predictive", self.network.unknowns, predict=new):
            stated = (proof.numbers or {}).get("predictive")
            if stated is None:
                self.find("undecided", "predictive")
            else:
                self.compare(
                    "predictive", stated, lambda n: np.exp(everything(n, row=True).log - everything(n).log)
                )

    def run(self):
        unknowns = self.network.unknowns
        names = list(unknowns)
        if len(names) > 1:
            for name in self.random.sample(names, min(len(names), MOST_CONDITIONALS)):
                self.conditional(name)
            self.every_conditional()
            for name in self.random.sample(names, MOST_COLLAPSED):
                others = [other for other in names if other != name]
                if self.random.random() < 0.75:
                    others = [n for n in others if not isinstance(unknowns[n].domain, range)] or others
                self.conditional(name, self.random.sample(others, self.random.randint(1, len(others))))
        # With a label for each observation the joint has no closed form, and is slow to say so.
        if "label" not in self.network.parts or self.random.random() < 0.25:
            self.joint()


def judge_plates(seed, limit=20, network=None, product=derive):
    return within(limit, PlateJudge(network or compose(seed), Report(seed), product))
