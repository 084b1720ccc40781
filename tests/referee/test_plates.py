"""derive against enumeration on models with plates, and that oracle against textbook formulas and planted faults."""

import copy
import math
from types import SimpleNamespace

import numpy as np
import pytest
from composing import LAYOUTS, LIKELIHOODS, compose
from enumeration import FUNCTION, total
from judge_plates import judge_plates
from network import Network, Node
from scipy import stats

import derive

ROWS, GROUPS = (("i", "1", "n"),), (("k", "1", "K"),)


@pytest.mark.parametrize("seed", range(16))
def test_no_answer_is_wrong(seed):
    findings = judge_plates(seed, limit=120).findings
    faults = [f for f in findings if f.outcome in ("WRONG", "referee failed", "time-out")]
    assert not faults, "\n".join(f"{f.command}\n    {f.kind}  {f.detail}" for f in faults)


def test_a_seed_gives_one_model_and_every_part_occurs():
    assert compose(7) == compose(7)
    parts = set().union(*(compose(seed).parts for seed in range(400)))
    indexing = {"column", "second column", "label", "group label", "group", "across", "own", "switch"}
    indexing |= {"two entries", "label by column", "nested"}
    assert parts >= {*LAYOUTS, *LIKELIHOODS, *indexing, "change point", "hierarchy", "flat"}


def network(*nodes, function=None, **values):
    """A list is one value for each row or group, and a tuple is a single vector."""
    state = {}
    for name, value in values.items():
        if isinstance(value, list):
            state |= {(name, (k,)): x for k, x in enumerate(value, 1)}
        else:
            state[name, ()] = value
    return Network(list(nodes), state, function=function)


def joint(model):
    return total(model, model.entries(*model.unknowns))


def gamma(name, shape, rate, plates=()):
    return Node(name, plates, "Gamma", {"shape": shape, "rate": rate}, "positive")


def groups():
    counts = Node("y", ROWS, "Poisson", {"rate": "r[g[i]]"})
    return network(gamma("r", "4", "1", GROUPS), counts, n=2, K=3, y=[2, 5], g=[3, 1], r=[1, 1, 1])


def mixture():
    return network(
        Node("w", (), "Dirichlet", {"alpha": "alpha"}, "simplex"),
        Node("z", ROWS, "Categorical", {"p": "w"}, range(1, 3)),
        gamma("r", "4", "1", GROUPS),
        Node("y", ROWS, "Poisson", {"rate": "r[z[i]]"}),
        n=3, K=2, alpha=(1, 2), w=(0.4, 0.6), z=[1, 2, 2], y=[1, 4, 3], r=[1, 3],
    )  # fmt: skip


def test_an_empty_group_keeps_its_prior():
    found = joint(groups())
    assert [found.mean(("r", (k,))) for k in (1, 2, 3)] == pytest.approx([9 / 2, 4, 6 / 2])
    assert found.log == pytest.approx(stats.nbinom(4, 1 / 2).logpmf([2, 5]).sum())


def test_a_chain_of_normals_with_an_unknown_variance_has_student_evidence():
    y = [0.5, 2.0, -1.0]
    found = joint(
        network(
            Node("v", (), "InverseGamma", {"shape": "4", "scale": "3"}, "positive"),
            Node("a", (), "Normal", {"mean": "1", "var": "2 * v"}, "real"),
            Node("b", ROWS, "Normal", {"mean": "a", "var": "v"}, "real"),
            Node("y", ROWS, "Normal", {"mean": "b[i]", "var": "v"}),
            n=3, y=y, v=1, a=0, b=[0, 0, 0],
        )
    )  # fmt: skip
    shape = 2 + 2 * np.eye(3)
    assert found.log == pytest.approx(stats.multivariate_t([1] * 3, shape * 3 / 4, df=8).logpdf(y))
    assert found.mean(("a", ())) == pytest.approx((1 / 2 + sum(y) / 2) / 2)
    assert found.variance(("a", ())) == pytest.approx(found.mean(("v", ())) / 2)


def test_a_collapsed_label_is_weighed_by_the_counts_of_the_others():
    weights = np.array([1 + 1, 2 + 1]) * stats.poisson([1, 3]).pmf(4)
    label = "z", (2,)
    assert total(mixture(), [label, ("w", ())]).tables[label] == pytest.approx(weights / weights.sum())


def test_a_probit_latent_integrates_to_the_normal_distribution_function():
    model = network(
        Node("b", (), "Normal", {"mean": "1", "var": "3"}, "real"),
        Node("Z", (), "Normal", {"mean": "b", "var": "1"}, "signed"),
        Node("y", (), "PointMass", {"at": "Z > 0"}),
        y=0, b=0, Z=-1,
    )  # fmt: skip
    assert joint(model).log == pytest.approx(stats.norm.logcdf(-1 / 2), abs=1e-4)


def test_a_change_point_moves_the_stretches():
    y = [4, 3, 0]
    model = network(
        Node("c", (), "DiscreteUniform", {"lower": "1", "upper": "2"}, range(1, 3)),
        Node("y", (("t", "1", "c"),), "Poisson", {"rate": "5"}),
        Node("y", (("t", "c+1", "3"),), "Poisson", {"rate": "1"}),
        y=y, c=1,
    )  # fmt: skip
    weights = stats.poisson([[5, 1, 1], [5, 5, 1]]).pmf(y).prod(axis=1)
    assert joint(model).tables["c", ()] == pytest.approx(weights / weights.sum())
    assert joint(model).log == pytest.approx(math.log(weights.mean()))


def test_a_ratio_of_rates_is_beta_prime():
    found = joint(network(gamma("a", "4", "1"), gamma("b", "5", "2"), function="a / b", a=1, b=1))
    law = stats.betaprime(4, 5, scale=2)
    assert (found.mean(FUNCTION), found.variance(FUNCTION)) == pytest.approx((law.mean(), law.var()))


def planted(change):
    """derive, with each result altered after the fact."""

    def posterior(*statements, **options):
        proof = derive.posterior(*statements, **options)
        kept = {key: getattr(proof, key) for key in ("verdict", "proper", "conditionals", "text", "json")}
        fake = SimpleNamespace(**kept, numbers=copy.deepcopy(proof.numbers))
        if fake.numbers:
            change(fake)
        return fake

    return SimpleNamespace(posterior=posterior)


def stating(**numbers):
    return lambda proof: proof.numbers.update(numbers)


def refusing(_):
    raise derive.InputError("these data are impossible")


@pytest.mark.parametrize(
    ("model", "change", "kind"),
    [
        (groups, stating(mean={"r": [4.5, 4.001, 3]}), "joint mean: wrong value"),
        (groups, stating(mean={"r": [4.5, 3]}), "joint mean: wrong shape"),
        (groups, stating(variance={"r": [2.25, None, 1.5]}), "joint variance: wrong value"),
        (groups, stating(log_evidence=-4), "evidence: wrong value"),
        (groups, lambda proof: setattr(proof, "proper", False), "verdict: improper, but it is proper"),
        (groups, refusing, "joint refused: these data are impossible"),
        (groups, lambda _: {}[0], "crash: KeyError in <lambda>"),
        (mixture, stating(probabilities={"z": [[0.5, 0.5]] * 3}), "conditional probabilities: wrong value"),
    ],
)
def test_a_planted_fault_is_caught(model, change, kind):
    honest = judge_plates(0, network=model(), product=planted(stating()))
    assert not honest.kinds("WRONG")
    assert kind in judge_plates(0, network=model(), product=planted(change)).kinds("WRONG")
