import gallery
import pytest
from papers import compiled

import derive

LONG = [
    "; ".join(f"x{k}[i] ~ Normal(offset_{k} + weight_{k}[i] * mu, sigma_{k}[i]^2)" for k in range(4))
    + "; mu ~ Normal(prior_mean, prior_sd^2)",
    "x[i] ~ Binomial(m[i], p); y[j] ~ NegativeBinomial(r[j], 1 - p), j = 1..M; p ~ Beta(alpha_0, beta_0)",
]


def test_the_gallery_is_current(gallery_proofs):
    files = (path for path in gallery.OUTPUT.rglob("*") if path.is_file())
    stored = {path.relative_to(gallery.OUTPUT).as_posix(): path for path in files}
    pages = gallery.pages(gallery_proofs)
    assert all(proof.complete for proof in gallery_proofs.values())
    assert stored.keys() == pages.keys(), "run: python examples/gallery.py"
    # The bytes of a PDF depend on the version of Typst. Its content is held by the .tex of the same name.
    stale = [
        name
        for name, page in pages.items()
        if isinstance(page, str) and stored[name].read_text("utf-8") != page
    ]
    assert stale == [], "run: python examples/gallery.py"


@pytest.mark.needs("pdflatex")
@pytest.mark.parametrize(
    "name", ["conjugate-priors", "table", "kalman-filter", "regression-slope", *gallery.APPENDICES]
)
def test_the_gallery_compiles_within_the_margin(name, tmp_path):
    assert compiled(tmp_path, (gallery.OUTPUT / f"{name}.tex").read_text("utf-8")) == []


@pytest.mark.needs("pdflatex")
def test_long_models_stay_within_the_margin(gallery_proofs, tmp_path):
    course = derive.course(*map(derive.posterior, LONG), *gallery_proofs.values())
    assert compiled(tmp_path, course.latex()) == []
    fragment = course.latex(fragment=True)
    article = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{fragment}\end{{document}}"
    assert compiled(tmp_path, article) == []
