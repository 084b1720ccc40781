"""A law as derive states it in JSON, read as a density and written back as a claim."""

import re
from dataclasses import dataclass, replace

import textbook
from notation import DIGITS, Factor, Unreadable, at_values, evaluate, mp, names, substitute, without_constants


@dataclass
class Boxed:
    name: str
    family: str
    parameters: dict
    model: object
    conditional: bool = False

    @property
    def prior(self):
        if self.name not in self.model.unknowns:
            raise Unreadable(f"a {self.family} for a defined name")
        return self.model.priors[self.model.unknowns.index(self.name)]

    def at_values(self):
        """With the values put in exactly."""
        model = self.model
        known = model.values | {f"{name}_tilde": x for name, x in model.predict.items()}
        for sample in model.samples:
            if sample.index:
                known[{"i": "n", "j": "m"}[sample.index]] = len(model.data[sample.name])
        return replace(self, parameters={k: at_values(text, known) for k, text in self.parameters.items()})

    def _in_numbers(self):
        parameters = self.at_values().parameters
        for keyword, text in parameters.items():
            if names(text) <= {"pi"}:
                parameters[keyword] = mp.nstr(evaluate(text, DIGITS), 17)
        return replace(self, parameters=parameters)

    def _parts(self):
        """The weight, the family and the arguments of each part of a mixture. JSON leaves the family unsaid."""
        parts = {}
        for key, text in self.parameters.items():
            keyword, _, number = key.rpartition("_")
            parts.setdefault(number, {})[keyword] = text
        family = self.prior.family
        if any("shape" in part for part in parts.values()):
            family = {"Exponential": "Gamma", "ScaledInverseChiSquared": "InverseGamma"}.get(family, family)
        if self.prior.form != "mixture" or not all("weight" in part for part in parts.values()):
            raise Unreadable("a mixture of unknown parts")
        return [(part.pop("weight"), family, part) for part in parts.values()]

    def _truncation(self):
        family = self.family.removeprefix("Truncated")
        own = textbook.FAMILIES[family].parameters if family in textbook.FAMILIES else {}
        bounds = {k: v for k, v in self.parameters.items() if k in ("lower", "upper") and k not in own}
        return family, {k: v for k, v in self.parameters.items() if k not in bounds}, bounds

    def kernel(self):
        """Its density, which for a truncated law or a formula lacks the constant."""
        law = self._in_numbers()
        if self.family == "kernel":
            if not self.parameters or not set(self.parameters) <= set(self.model.constants):
                raise Unreadable("a kernel that is no update of the prior's constants")
            return self.prior.factor.map(lambda text: substitute(text, self.model.constants | law.parameters))
        if self.family == "Mixture":
            parts = [(w, textbook.density(family, part, self.name)) for w, family, part in law._parts()]
            return Factor(" + ".join(f"{w} * ({part.formula})" for w, part in parts), parts[0][1].conditions)
        family, arguments, bounds = law._truncation()
        variable = f"{self.name} - ({arguments.pop('shift')})" if "shift" in arguments else self.name
        conditions = [f"{self.name} {'>=' if side == 'lower' else '<='} {x}" for side, x in bounds.items()]
        density = textbook.density(family, arguments, variable)
        if not bounds:
            return density
        # Between bounds, a kernel may have a finite integral at parameters for which the family has none.
        return Factor(without_constants(density.formula, self.name), density.conditions).where(*conditions)

    def claim(self):
        if self.family == "kernel":
            return kernel_claim(
                self.name, self.prior.factor.map(lambda text: substitute(text, self.parameters))
            )
        if self.family == "Mixture":
            parts = [f"({w}) * {textbook.call(family, part)}" for w, family, part in self._parts()]
            return f"{self.name} ~ {' + '.join(parts)}"
        family, arguments, bounds = self._truncation()
        if "shift" in arguments:
            # The language has no word for a shift.
            if bounds:
                raise Unreadable("a shifted and truncated law")
            variable = f"{self.name} - ({arguments.pop('shift')})"
            return kernel_claim(self.name, textbook.density(family, arguments, variable))
        law = textbook.call(family, arguments)
        if bounds:
            law = textbook.call("Truncated", bounds).replace("(", f"({law}, ", 1)
        return f"{self.name} ~ {law}"

    def perturbed(self, random):
        """With one parameter changed. It may be the same law still."""
        keyword = random.choice([k for k in self.parameters if not k.startswith("weight")] or [None])
        if keyword is None:
            return self
        text = self.parameters[keyword]
        changes = [f"({text}) / 2", f"({text}) * 99 / 100"]
        if keyword != "p":
            changes.append(f"{text} + 1")
        for name in sorted(names(text) & set(self.model.constants)):
            if self.model.constants[name] < 0:
                changes += [re.sub(rf"\b{name}\b", f"abs({name})", text)] * 3
        return replace(self, parameters=self.parameters | {keyword: random.choice(changes)})


def kernel_claim(name, factor):
    conditions = [c for c in dict.fromkeys(map(" ".join, factor.comparisons())) if name in names(c)]
    return f"{name} ~ kernel({', '.join([factor.formula, *conditions])})"


def boxed_laws(record, model):
    """Every law of an unknown or a defined name in the JSON of a posterior."""
    laws = []
    joint = record.get("posterior")
    if joint and len(model.unknowns) == 1:
        laws.append(Boxed(model.unknowns[0], joint["family"], joint["parameters"], model))
    elif joint:
        # The family joins the names of the factors, and each parameter is prefixed by its unknown.
        factors = {}
        for key, text in joint["parameters"].items():
            name, _, keyword = key.rpartition(".")
            factors.setdefault(name, {})[keyword] = text
        for name, family in record["factors"].items():
            if name in factors:
                laws.append(Boxed(name, family, factors[name], model))
    for key in ("marginals", "conditionals"):
        for name, law in (record.get(key) or {}).items():
            if law:
                laws.append(Boxed(name, law["family"], law["parameters"], model, key == "conditionals"))
    return [law for k, law in enumerate(laws) if law not in laws[:k]]
