import json
import re
import subprocess

import pytest
from approximated import COUNTS, DESIGN, NORMAL, OUTCOMES, RATES, SAMPLE, VECTOR, fit

import derive

SET = [f"--set={name}={value}" for name, value in SAMPLE.items()]
METHODS = ["laplace", "mcmc", "variational"]


@pytest.mark.parametrize("method", METHODS)
def test_json_names_the_method_and_holds_the_numbers(run, method):
    status, output, errors = run("approximate", NORMAL, *SET, "--method", method, "--format", "json")
    record = json.loads(output)
    assert (status, errors, record["approximation"], record["reliable"]) == (0, "", method, True)
    assert record["numbers"]["mean"]["mu"] == pytest.approx(1.64, abs=0.02)
    assert {step["status"] for step in record["steps"]} <= {"proved", "cited", "definition"}


@pytest.mark.parametrize("method", METHODS)
def test_every_format_and_level_of_detail_says_that_it_approximates(method):
    found = fit(NORMAL, method, SAMPLE)
    for format in ("text", "latex", "markdown", "html", "beamer"):
        assert "approximation: Normal likelihood" in found.render(format)
    for detail in ("brief", "full"):
        assert "approximate mean" in found.styled(detail=detail).text()
    assert found.styled(pictures="all").html().count("<svg") == 2
    assert found.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("method", METHODS)
def test_without_values_there_is_a_derivation_alone(run, method):
    status, output, _ = run("approximate", NORMAL, "--set", "m=0", "--method", method)
    assert status == 0
    assert "no value was given for x, v, a and b" in " ".join(output.split())


def test_a_table_gives_the_same_numbers_and_is_not_overwritten(run, tmp_path):
    table = tmp_path / "x.csv"
    table.write_text("x\n" + "\n".join(map(str, SAMPLE["x"])))
    command = "approximate", NORMAL, *SET[1:], "--data", table, "--method", "laplace", "--format", "json"
    assert json.loads(run(*command)[1])["numbers"] == fit(NORMAL, "laplace", SAMPLE).numbers
    assert run(*command, "-o", table)[0] == 2


def test_too_few_steps_exit_undecided(run):
    status, output, _ = run("approximate", NORMAL, *SET, "--steps", 20)
    assert status == 3
    assert "not to be trusted" in " ".join(output.split())


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--seed=-1", "the seed"),
        ("--chains=1", "chains"),
        ("--steps=3", "steps"),
        ("--tolerance=2", "tolerance"),
        ("--tolerance=nan", "tolerance"),
        ("--set=mu=1", "unknown"),
    ],
)
def test_bad_options(run, option, message):
    status, output, errors = run("approximate", NORMAL, *SET, option)
    assert (status, output) == (2, "")
    assert message in errors


def test_impossible_data_are_refused():
    with pytest.raises(derive.InputError, match="impossible"):
        fit("x[i] ~ Uniform(0, t); t ~ Beta(2, 2)", "mcmc", {"x": [3]})


def test_too_many_unknowns_are_refused():
    with pytest.raises(derive.InputError, match="up to 200"):
        fit(f"{RATES}; alpha ~ Gamma(4, 1)", "mcmc", {"y": [1] * 300, "t": [1] * 300}, sampler="ensemble")
    with pytest.raises(derive.InputError, match="fewer chains"):
        fit(RATES, "mcmc", {"y": [1] * 1000, "t": [1] * 1000, "alpha": 2}, chains=256)


@pytest.mark.parametrize(
    ("model", "laplace"),
    [("x[i] ~ Cauchy(t, 1); t ~ Normal(0, 1)", True), ("x[i] ~ Cauchy(t, 1); t ~ Poisson(3)", False)],
)
def test_a_dead_end_names_the_command_that_applies(model, laplace):
    text = " ".join(derive.posterior(model).text().split())
    assert "derive approximate --method mcmc" in text
    assert ("--method laplace" in text) == laplace


@pytest.mark.needs("pdflatex")
def test_latex_compiles_within_the_margin(tmp_path):
    documents = [
        fit(VECTOR, "laplace", {"x": DESIGN, "y": OUTCOMES}),
        fit(RATES, "variational", COUNTS | {"alpha": 2}),
        fit(RATES, "mcmc", COUNTS | {"alpha": 2}),
    ]
    for document in documents:
        document.save(tmp_path / "page.tex")
        command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "page.tex"]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace").stdout
        assert re.findall(r"^!.*|^Overfull \\hbox \((?![01]\.).*", log, re.MULTILINE) == []
