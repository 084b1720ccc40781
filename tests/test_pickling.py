"""Every result crosses to another process, and needs none of its files there."""

import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pytest

import derive

MODEL = "x[i] ~ Poisson(t); t ~ Gamma(a, b)"
PRIOR = {"a": 2, "b": 3}
FILES = {
    "model.txt": MODEL,
    "short.csv": "x,a\n1,2\n4,2\n",
    "long.csv": "x\n" + "1\n2\n4\n" * 5000,
    "notation.toml": 'updated = "star"',
    "own/closing.j2": "That is all.",
    "book/one.md": "# One\n\n```derive\n--file ../model.txt\n--data ../short.csv\n--set b=3\n```\n",
    "proof.tex": r"\[ (a + b)^2 = a^2 + b^2 \]",
}
MAKERS = {
    "short table": lambda: derive.posterior(file="model.txt", data="short.csv", values={"b": 3}, predict=1),
    "long table": lambda: derive.posterior(MODEL, data="long.csv", values=PRIOR),
    "long array": lambda: derive.posterior(MODEL, values={**PRIOR, "x": np.arange(20_000) % 5}),
    "frame": lambda: derive.posterior(MODEL, data={"x": [1, 2]}, values=PRIOR),
    "iterator": lambda: derive.posterior(MODEL, values={**PRIOR, "x": (k for k in range(3))}),
    "claim": lambda: derive.posterior(MODEL, claim="t ~ Gamma(a, b + n)"),
    "style": lambda: derive.posterior(MODEL).styled(notation="notation.toml", templates="own", title="Calls"),
    "prior": lambda: derive.prior("x[i] ~ Poisson(t)", of="t"),
    "sequential": lambda: derive.sequential(file="model.txt"),
    "laplace": lambda: derive.approximate(MODEL, method="laplace", data="short.csv", values={"b": 3}),
    "mcmc": lambda: derive.approximate(MODEL, values={**PRIOR, "x": [1, 4]}, steps=100, progress=False),
    "gaps": lambda: derive.exercises(file="model.txt", kind="gaps", seed=3),
    "paper": lambda: derive.exercises(MODEL, kind="variants", students=2, progress=lambda *_: None).papers[
        "2"
    ],
    "table": lambda: derive.table(file="model.txt"),
    "row": lambda: next(iter(derive.table(file="model.txt").proofs.values())),
    "course": lambda: derive.course("book", derive.prose("More."), derive.sequential(MODEL), templates="own"),
    "chapter": lambda: derive.course("book").derivations[0],
    "notes": lambda: derive.notes("book/one.md", notation="notation.toml"),
    "check": lambda: derive.check("proof.tex"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_result_is_the_same_after_pickling_without_its_files(name, tmp_path, monkeypatch):
    home = tmp_path / "home"
    for file, text in FILES.items():
        (home / file).parent.mkdir(parents=True, exist_ok=True)
        (home / file).write_text(text)
    monkeypatch.chdir(home)
    result = MAKERS[name]()
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(home)
    again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    assert type(again) is type(result)
    assert again.text() == result.text()
    assert getattr(again, "sources", None) == getattr(result, "sources", None)


def test_later_changes_to_the_arguments_do_not_reach_the_pickle():
    values, data = {"a": 2, "b": [3]}, {"x": np.array([1.0, 4.0])}
    proof = derive.posterior(MODEL, values=values, data=data)
    values["a"], values["b"][0], data["x"][0] = 7, 7, 7
    assert pickle.loads(pickle.dumps(proof)).numbers["mean"] == {"t": pytest.approx(7 / 5)}


def test_the_parts_of_a_result_pickle():
    proof = derive.posterior("x[i] ~ Poisson(t); t ~ w * Gamma(a, b) + (1 - w) * Gamma(c, d)")
    parts = [proof.posterior, proof.predictive, proof.marginals, proof.evidence]
    assert pickle.loads(pickle.dumps(parts)) == parts
    steps = pickle.loads(pickle.dumps(proof.steps))
    assert [(step.latex, step.status) for step in steps] == [
        (step.latex, step.status) for step in proof.steps
    ]
    families = pickle.loads(pickle.dumps(derive.families()))
    assert [family.forms for family in families] == [family.forms for family in derive.families()]


def test_nothing_of_the_kernel_is_in_a_pickle():
    assert b"kernel" not in pickle.dumps(derive.posterior(MODEL).steps)


def test_a_proof_crosses_a_pool():
    call = partial(derive.posterior, MODEL, values={**PRIOR, "x": [1, 4]})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(call).result().json() == call().json()
