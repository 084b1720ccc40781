"""Asks derive about one model, and holds each answer against brute force."""

import json
import math
import random
import re
import shlex
import signal
import traceback
import warnings
from dataclasses import dataclass, field

import numpy as np
from boxed import Boxed, boxed_laws, kernel_claim
from brute_force import Line, log_product
from drawing import draw
from notation import Factor, Unreadable, names
from truth import Truth, proportional

import derive

TOLERANCE = 1e-5
# The first of these that a model earns is its outcome.
OUTCOMES = ["WRONG", "referee failed", "time-out", "refused", "referee unsure", "undecided", "agreed"]
IMPOSSIBLE = re.compile(r"impossible|probability zero|zero probability|cannot occur")
IMPROPER = re.compile(
    r"posterior is improper|improper posterior|no finite integral|posterior .{0,20}not proper"
)


@dataclass
class Finding:
    outcome: str  # Or "note", which changes no outcome, or "checked".
    kind: str
    detail: str = ""
    command: str = ""


@dataclass
class Report:
    seed: int
    findings: list = field(default_factory=list)

    @property
    def outcome(self):
        earned = {finding.outcome for finding in self.findings} | {"agreed"}
        return next(outcome for outcome in OUTCOMES if outcome in earned)

    def kinds(self, outcome):
        return {finding.kind for finding in self.findings if finding.outcome == outcome}


class TimeOut(BaseException):
    pass


def _gist(error):
    """A refusal without its particulars."""
    line = re.sub(
        r"\S*[\d()\[\]=<>^]\S*|(?<![\w'])(theta|mu|[b-zA-Z])\b| [-+*/] ", "_", str(error).splitlines()[0]
    )
    return re.sub(r"_[_ ,]*_", "_", line)[:90]


class Judge:
    def __init__(self, model, report, product=derive):
        self.model, self.report, self.product = model, report, product
        self.random = random.Random(f"judge {report.seed}")
        self.of = "phi" if model.definition else None
        self.command, self.stage = "", "brute force"
        self.circular, self.laws = False, {}

    def find(self, outcome, kind, detail=""):
        self.report.findings.append(Finding(outcome, kind, str(detail), self.command))

    def check(self, subject, right, fault, detail=""):
        """Records that a statement was true, false, or with None beyond the referee."""
        if right is None:
            self.find("referee unsure", subject, detail)
        elif right:
            self.find("checked", subject, detail)
        else:
            self.find("WRONG", f"{subject}: {fault}", detail)

    def attempt(self, stage, action):
        """The result, or derive's refusal, or None after a crash."""
        self.stage = stage
        result = None
        try:
            result = action()
        except derive.InputError as refusal:
            result = refusal
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            self.find("WRONG", f"crash: {type(error).__name__} in {place.name}", f"{stage}: {error!r}"[:300])
        self.stage = "brute force"
        return result

    def ask(self, stage, command="posterior", values=True, **options):
        options = {key: value for key, value in options.items() if value is not None}
        words = ["derive", command, *self.model.statements]
        if values:
            for name, value in self.model.values.items():
                words += ["--set", f"{name}={json.dumps(value, separators=(',', ':'))}"]
        for key, value in options.items():
            words += ["--for" if key == "of" else f"--{key}", str(value)]
        self.command = shlex.join(words)
        if values:
            options["values"] = self.model.values
        if command == "approximate":
            options["progress"] = False
        return self.attempt(stage, lambda: getattr(self.product, command)(*self.model.statements, **options))

    def refusal(self, subject, error, outcome):
        truth, text = self.truth, str(error)
        if IMPROPER.search(text) and not truth.impossible:
            right = None if truth.proper is None else not truth.proper
            self.check(f"{subject} refusal", right, "calls a proper posterior improper", text)
        elif truth.impossible:
            self.find("checked", f"{subject} refusal", text)
        elif IMPOSSIBLE.search(text):
            self.find("WRONG", f"{subject} refusal: calls possible data impossible", text)
        else:
            self.find(outcome, f"{subject} refused: {_gist(error)}", text)

    def run(self):
        model = self.model
        self.truth = truth = Truth(model)
        predict = ",".join(f"{name}={x}" for name, x in model.predict.items()) or None
        proof = self.ask("posterior", of=self.of, predict=predict)
        if proof is None:
            return
        if not truth.legal:
            self.check("illegal prior", isinstance(proof, Exception), "accepted")
            return
        if isinstance(proof, Exception):
            self.refusal("model", proof, "refused")
            return
        record = self.attempt("json", lambda: json.loads(proof.json()))
        if not isinstance(record, dict):
            return
        if self.random.random() < 0.5 and isinstance(self.attempt("page", proof.text), Exception):
            self.find("WRONG", "page: fails to render")
        numbers = proof.numbers or {}
        if not proof.complete:
            self.find("undecided", self.why_undecided(proof, record))
        if truth.impossible:
            stated = [x for x in numbers.get("mean", {}).values() if x is not None]
            self.check("impossible data", not stated and not proof.complete, "answered", proof.verdict)
            return
        self.verdict(proof)
        if truth.proper is False:
            self.improper_numbers("numbers", numbers)
        elif truth.proper and proof.verdict != "improper":
            record["factors"] = {name: law.family for name, law in proof.posteriors.items() if law}
            laws = [law for law in boxed_laws(record, model) if self.law(law)]
            self.numbers(numbers)
            self.predictive_law(record.get("predictive"))
            self.silence(proof, numbers)
            self.claims(laws)
        if truth.proper is not None:
            if proof.verdict in ("conjugate", "closed-form", "improper"):
                self.belief()
            self.approximations()

    # The command

    def why_undecided(self, proof, record):
        reasons = [f"verdict {proof.verdict}"]
        if self.truth.proper is False:
            reasons.append("in truth improper")
        if getattr(proof, "proper", True) is None:
            reasons.append("propriety not known")
        if record.get("omitted"):
            reasons.append("a section omitted")
        means = (proof.numbers or {}).get("mean", {})
        if not set(self.model.unknowns) <= set(means):
            reasons.append("no mean")
        elif self.of and self.of not in means:
            reasons.append("no mean of the defined name")
        return ", ".join([f"{len(self.model.unknowns)} unknown", *reasons])

    def verdict(self, proof):
        proper, verdict = self.truth.proper, proof.verdict
        stated = getattr(proof, "proper", "absent")
        if isinstance(stated, bool):
            self.check("proper", None if proper is None else stated == proper, f"{stated} is false")
        if verdict == "improper":
            self.check("verdict", None if proper is None else not proper, "improper, but it is proper")
        elif verdict in ("conjugate", "closed-form"):
            self.check("verdict", proper, "a closed form, but it is improper", verdict)
        elif proper is None:
            self.find("referee unsure", "verdict")
        elif proof.complete and stated is not None:
            self.check("verdict", proper, "complete, and silent that it is improper", verdict)
        elif proof.complete:
            self.find("undecided", "complete, but propriety not known")

    def improper_numbers(self, subject, numbers):
        stated = {
            key: x for key in ("mean", "variance") for x in numbers.get(key, {}).values() if x is not None
        }
        stated |= {
            key: numbers[key] for key in ("log_evidence", "predictive") if numbers.get(key) is not None
        }
        self.check(subject, not stated, "figures of an improper posterior", stated)

    def figure(self, subject, stated, *figures):
        """Holds a number, or None for one that does not exist, against the first figure or an alternative."""
        true = next((f for f in figures if stated is not None and self.close(stated, f)), figures[0])
        detail = f"derive {stated}, referee {true.value if true.exists else 'none'} ± {true.error:.0e}"
        if true.exists is None:
            self.check(subject, None, "", detail)
        elif stated is None:
            self.check(subject, not true.exists, "said not to exist, but it does", detail)
        elif not true.exists:
            self.check(subject, False, "a number for what does not exist", detail)
        elif not self.close(stated, true):
            self.check(subject, False if true.error <= 1e-2 * true.scale else None, "wrong value", detail)
        else:
            self.check(subject, true.error <= 1e-3 * true.scale or None, "", detail)

    @staticmethod
    def close(stated, true):
        return abs(stated - true.value) <= TOLERANCE * true.scale + 10 * true.error + 1e-300

    def moment(self, source, key, name, stated):
        truth = self.truth
        figures = [getattr(truth, key)(truth.quantity(name))]
        label = " of a defined name" if name == "phi" else ""
        if self.circular:
            figures = [truth.circular(name)[key]] if name != "phi" else figures
            label = label or " of an angle"
        elif name != "phi" and "VonMises" in str(self.model.statements) and figures[0].exists:
            # An angle whose posterior is no von Mises law may be summarised either way.
            figures.append(truth.circular(name)[key])
        if label == " of an angle" and key == "mean" and stated is not None:
            stated = figures[0].value + math.remainder(stated - figures[0].value, math.tau)
        self.figure(f"{source}{key}{label}", stated, *figures)

    def numbers(self, numbers):
        for key in ("mean", "variance"):
            for name, stated in numbers.get(key, {}).items():
                self.moment("", key, name, stated)
        for name, stated in numbers.get("mode", {}).items():
            self.mode(name, stated)
        if numbers.get("log_evidence") is not None:
            self.figure("evidence", numbers["log_evidence"], self.truth.log_evidence)
        if numbers.get("predictive") is not None and self.model.predict:
            self.figure("predictive", numbers["predictive"], self.truth.predictive)

    def mode(self, name, stated):
        if name in self.laws:
            line = self.truth.line(name, [self.laws[name]])
        elif [name] == self.model.unknowns:
            line = self.truth.grid
        else:
            self.find("note", "mode not checked: a marginal with no law")
            return
        best, clear = line.mode()
        detail = f"derive {stated}, referee {best}"
        if stated is None:
            self.check("mode", not clear, "said not to exist, but it does", detail)
            return
        near = abs(stated - best) <= TOLERANCE * (1 + abs(best))
        # The highest point may be the open end of the support, or one of several.
        nudges = [0] if line.integer else [-1e-12, 0, 1e-12]
        as_high = line.log(stated + np.array(nudges)).max() >= line.log(best) - 1e-9
        self.check("mode", near or as_high, "wrong value", detail)

    def silence(self, proof, numbers):
        if self.of and proof.complete:
            given = (
                self.of in numbers.get("mean", {}) or self.of in proof.marginals or numbers.get("unproved")
            )
            if not given:
                self.find("note", "complete, with neither a mean nor a family for the defined name")

    def law(self, law):
        subject = "law of a defined name" if law.name == "phi" else "law"
        try:
            kernel = law.kernel()
            right = self.truth.has_law(law.name, kernel, law.conditional)
        except Unreadable as error:
            self.find("referee unsure", f"unreadable {law.family}", error)
            return False
        self.check(subject, right, "not the posterior", f"{law.name} ~ {law.family} {law.parameters}")
        if right and names(kernel.formula) <= {law.name, "pi"}:
            self.laws[law.name] = kernel
        self.circular |= law.family == "VonMises" and law.name != "phi"
        return right

    def predictive_law(self, law):
        if not law or not self.model.predict or law["family"].startswith(("Truncated", "Mixture", "kernel")):
            return
        try:
            kernel = Boxed("x", law["family"], law["parameters"], self.model).kernel()
            stated = float(np.exp(kernel.log({"x": np.float64(self.model.predict["x"])})))
        except Unreadable as error:
            self.find("referee unsure", f"unreadable predictive {law['family']}", error)
            return
        self.figure("predictive law", stated, self.truth.predictive)

    # Claims

    def claim(self, subject, claim, name, forbidden, values=True):
        of = self.of if name == "phi" else None
        if len(self.model.unknowns) == 2 and name != "phi" and self.random.random() < 0.3:
            of = name
        proof = self.ask("claim", values=values, of=of, claim=claim)
        if proof is None:
            return
        status = "refused" if isinstance(proof, Exception) else proof.claim
        detail = proof if status == "refused" else ""
        if status in (*forbidden, "proved", "wrong"):
            self.check(subject, status not in forbidden, status, detail)
        elif status == "refused":
            self.find("note", f"{subject} refused: {_gist(proof)}", detail)
        else:
            self.find("note", f"{subject} {status}")

    def claims(self, laws):
        for law in self.random.sample(laws, min(len(laws), 2)):
            try:
                self.claim(
                    "own answer as a claim", law.claim(), law.name, ("wrong", "undecided", "refused", None)
                )
                changed = law.perturbed(self.random)
                # A claim that mentions no other unknown is about the marginal.
                if self.truth.has_law(law.name, changed.kernel()) is False:
                    self.claim(
                        "false claim", changed.claim(), law.name, ("proved",), self.random.random() < 0.5
                    )
                self.claim_in_numbers(law)
            except Unreadable as error:
                self.find("note", f"no claim written for {law.family}", error)
        if len(self.model.unknowns) == 1 and self.random.random() < 0.6:
            self.kernel_claims()

    def claim_in_numbers(self, law):
        """The law with the values put in exactly, so that it mentions no data."""
        if self.random.random() < 0.5 and law.family not in ("Mixture", "kernel"):
            self.claim("true claim in numbers", law.at_values().claim(), law.name, ("wrong",))

    def kernel_claims(self):
        (prior,), (sample,) = self.model.priors, self.model.samples
        name, factors = prior.name, self.truth.factors
        if "Phi" in sample.factor.formula:
            return
        moving = any(name in names(condition) for condition in sample.factor.conditions)
        if self.random.random() < 0.35 and not (moving and sample.index):
            likelihood = f"prod({sample.factor.formula})" if sample.index else sample.factor.formula
            factors = [prior.factor, Factor(likelihood, sample.factor.conditions)]
        kernel = Factor(
            " * ".join(f"({f.formula})" for f in factors), sum((f.conditions for f in factors), ())
        )
        if self.random.random() < 0.55:
            self.claim("true claim as a kernel", kernel_claim(name, kernel), name, ("wrong",))
            return
        mode = round(float(self.truth.grid.mode()[0]))
        change = self.random.choice(
            [
                Factor(f"(1 + {name}^2)^(-1 / 10)"),
                Factor("1", (f"{name} > {mode}",)),
                Factor("1", (f"{name} < {mode + 1}",)),
            ]
        )
        line = self.truth.grid
        logs = line.log(line.probes)
        changed = logs + log_product([change], {name: line.probes})
        if np.isfinite(changed.max()) and proportional(logs, changed) is False:
            false = Factor(f"{kernel.formula} * {change.formula}", kernel.conditions + change.conditions)
            self.claim("false claim as a kernel", kernel_claim(name, false), name, ("proved",))

    # Beliefs

    def belief(self):
        model, truth = self.model, self.truth
        used = {name for sample in model.samples for name in re.findall(r"\w+", sample.law)}
        if not used >= set(model.unknowns) and any(sample.index for sample in model.samples):
            # A belief whose state moves takes each row as a step of a filter, which is another model.
            return
        proof = self.ask("belief", values=False)
        if proof is None or isinstance(proof, Exception):
            return
        self.command += f"  # .bind({model.constants}).update(**{model.data})"
        belief = self.attempt("belief", lambda: proof.bind(model.constants).update(**model.data))
        if isinstance(belief, Exception):
            self.refusal("belief", belief, "note")
        if belief is None or isinstance(belief, Exception):
            return

        def answer(question, *arguments):
            result = self.attempt(f"belief.{question}", lambda: getattr(belief, question)(*arguments))
            if isinstance(result, Exception):
                self.refusal(f"belief.{question}", result, "note")
                return None
            return result

        for name in model.unknowns:
            which = [name] if len(model.unknowns) == 2 else []
            for key in ("mean", "variance"):
                if (stated := answer(key, *which)) is None:
                    continue
                stated = float(stated) if math.isfinite(stated) else None
                if truth.proper:
                    self.moment("belief ", key, name, stated)
                else:
                    self.improper_numbers("belief", {key: {name: stated}})
        if not truth.proper:
            return
        if truth.log_evidence.exists is not False or self.random.random() < 0.3:
            if (stated := answer("log_evidence")) is not None:
                self.figure("belief evidence", float(stated), truth.log_evidence)
        if len(model.unknowns) == 1 and not self.circular and self.random.random() < 0.5:
            if (ends := answer("interval", 0.9)) is not None:
                self.quantile(float(ends[0]), 0.05)
                self.quantile(float(ends[1]), 0.95)

    def quantile(self, stated, level):
        if not math.isfinite(stated):
            self.check("belief interval", False, "an end is not finite", stated)
            return
        integer = bool(self.model.integers)
        if (integer and stated >= Line.ATOMS) or not (integer or 1e-4 < abs(stated) < 1e5):
            return
        under = self.truth.below(stated - (1 if integer else TOLERANCE * abs(stated)))
        over = self.truth.below(stated + (0 if integer else TOLERANCE * abs(stated)))
        slack = TOLERANCE + 10 * (under.error + over.error)
        right = under.value - slack <= level <= over.value + slack if slack < 1e-2 else None
        self.check("belief interval", right, "wrong end", f"P(at most {stated}) = {over.value}, not {level}")

    # Approximations

    def approximations(self):
        several, improper = len(self.model.unknowns) == 2, not self.truth.proper
        shares = {
            "laplace": 0.8 if improper else 0.25,
            "variational": 0.5 if several else 0.08,
            "mcmc": 0.06 if improper else 0.015,
        }
        for method, share in shares.items():
            if self.random.random() >= share:
                continue
            fit = self.ask(method, "approximate", method=method, steps=1500 if method == "mcmc" else None)
            if isinstance(fit, Exception):
                self.refusal(method, fit, "note")
            elif fit is not None and improper:
                self.check(method, not fit.complete, "complete for an improper posterior")
            elif fit is not None and fit.complete:
                getattr(self, method)(fit.numbers)

    def laplace(self, numbers):
        mode = {name: np.float64(numbers["mode"][name]) for name in self.model.unknowns}
        height = log_product(self.truth.factors, mode)
        for name, x in mode.items():
            nearby = x + 1e-3 * math.sqrt(numbers["variance"][name]) * np.array([-1, 1])
            around = log_product(self.truth.factors, mode | {name: nearby})
            self.check(
                "laplace", np.isfinite(height) and around.max() <= height + 1e-10, "its mode is none", mode
            )

    def variational(self, numbers):
        evidence = self.truth.log_evidence
        normalised = all(prior.form != "kernel" for prior in self.model.priors)
        if evidence.exists and normalised and numbers.get("elbo") is not None:
            right = numbers["elbo"] <= evidence.value + TOLERANCE + 10 * evidence.error
            self.check(
                "variational", right, "the bound exceeds the evidence", (numbers["elbo"], evidence.value)
            )

    def mcmc(self, numbers):
        for name in self.model.unknowns:
            mean, stated = self.truth.mean(name), numbers["mean"].get(name)
            if (
                self.truth.variance(name).exists
                and stated is not None
                and "VonMises" not in str(self.model.statements)
            ):
                right = abs(stated - mean.value) <= 8 * numbers["mean_error"][name] + 10 * mean.error
                self.check("mcmc", right, "its mean is off by 8 standard errors", (stated, mean.value))


def _expire(*_):
    raise TimeOut


def judge(seed, limit=20, model=None, product=derive):
    return within(limit, Judge(model or draw(seed), Report(seed), product))


def within(limit, referee):
    """The referee's report, within a limit on seconds of processor time."""
    previous = signal.signal(signal.SIGPROF, _expire)
    signal.setitimer(signal.ITIMER_PROF, limit, 1)
    try:
        with warnings.catch_warnings():
            # Under pytest a warning is an error, and a seed must end alike everywhere.
            warnings.simplefilter("ignore")
            referee.run()
    except TimeOut:
        referee.find("time-out", referee.stage)
    except Exception as error:
        referee.find("referee failed", type(error).__name__, traceback.format_exc(limit=-4))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    return referee.report
