"""Families of vectors, matrices and lists. `d` is the dimension; `k` and `j` run over entries."""

from derive.catalogue.record import Family, Form

_SQUARE = "transpose(x - {0}) @ {1} @ (x - {0})"

# fmt: off
MULTIVARIATE = (
    Family("Categorical", "1 <= x <= d", (
        Form("p", "p", "p[k] > 0, equal(sum(p[k]), 1)", "prod(p[k]^indicator(equal(x, k)))"),
    ), discrete=True, ranks={"p": "list"}, note="numbers its categories from 1"),
    Family("Multinomial", "x[k] >= 0, equal(sum(x[k]), n)", (
        Form("n p", "n p", "n >= 0, p[k] > 0, equal(sum(p[k]), 1)", "n! / prod(x[k]!) * prod(p[k]^x[k])",
             mean="n * p[k]", variance="n * p[k] * (1 - p[k])"),
    ), discrete=True, integers="n", ranks={"x": "list", "p": "list"}),
    Family("DirichletMultinomial", "x[k] >= 0, equal(sum(x[k]), n)", (
        Form("n alpha", "n alpha", "n >= 0, alpha[k] > 0",
             "n! * gamma(sum(alpha[k])) / gamma(sum(alpha[k] + x[k]))"
             " * prod(gamma(alpha[k] + x[k]) / (gamma(alpha[k]) * x[k]!))",
             mean="n * alpha[k] / sum(alpha[j])",
             variance="n * alpha[k] * (sum(alpha[j]) - alpha[k]) * (n + sum(alpha[j]))"
             " / (sum(alpha[j])^2 * (sum(alpha[j]) + 1))"),
    ), discrete=True, integers="n", ranks={"x": "list", "alpha": "list"}),
    Family("Dirichlet", "x[k] > 0, equal(sum(x[k]), 1)", (
        Form("alpha", "alpha", "alpha[k] > 0",
             "gamma(sum(alpha[k])) / prod(gamma(alpha[k])) * prod(x[k]^(alpha[k] - 1))",
             mean="alpha[k] / sum(alpha[j])",
             variance="alpha[k] * (sum(alpha[j]) - alpha[k]) / (sum(alpha[j])^2 * (sum(alpha[j]) + 1))",
             mean_log="digamma(alpha[k]) - digamma(sum(alpha[j]))"),
    ), ranks={"x": "list", "alpha": "list"}),
    Family("MultivariateNormal", "", (
        Form("mean cov", "mu Sigma", "cov > 0",
             f"(2 * pi)^(-d / 2) * det(cov)^(-1 / 2) * exp(-({_SQUARE.format('mean', 'inv(cov)')}) / 2)",
             mean="mean", variance="cov"),
        Form("mean precision", "mu Lambda", "precision > 0",
             "(2 * pi)^(-d / 2) * det(precision)^(1 / 2)"
             f" * exp(-({_SQUARE.format('mean', 'precision')}) / 2)",
             mean="mean", variance="inv(precision)"),
    ), ranks={"x": "vector", "mean": "vector", "cov": "matrix", "precision": "matrix"}),
    Family("MultivariateT", "", (
        Form("df loc scale", "nu mu Sigma", "df > 0, scale > 0",
             "gamma((df + d) / 2) / (gamma(df / 2) * (df * pi)^(d / 2) * det(scale)^(1 / 2))"
             f" * (1 + ({_SQUARE.format('loc', 'inv(scale)')}) / df)^(-(df + d) / 2)",
             mean="loc, df > 1", variance="df / (df - 2) * scale, df > 2"),
    ), ranks={"x": "vector", "loc": "vector", "scale": "matrix"}),
    Family("Wishart", "x > 0", (
        Form("df scale", "nu V", "df > d - 1, scale > 0",
             "1 / (2^(df * d / 2) * det(scale)^(df / 2) * multigamma(d, df / 2))"
             " * det(x)^((df - d - 1) / 2) * exp(-trace(inv(scale) @ x) / 2)",
             entry_variance="df * (ij^2 + ii * jj)", mean="df * scale",
             mean_log="multidigamma(d, df / 2) + d * log(2) + log(det(scale))"),
    ), ranks={"x": "matrix", "scale": "matrix"}),
    Family("InverseWishart", "x > 0", (
        Form("df scale", "nu Psi", "df > d - 1, scale > 0",
             "det(scale)^(df / 2) / (2^(df * d / 2) * multigamma(d, df / 2))"
             " * det(x)^(-(df + d + 1) / 2) * exp(-trace(scale @ inv(x)) / 2)",
             entry_variance="((df - d + 1) * ij^2 + (df - d - 1) * ii * jj)"
             " / ((df - d) * (df - d - 1)^2 * (df - d - 3)), df > d + 3",
             mean="scale / (df - d - 1), df > d + 1",
             mean_log="log(det(scale)) - d * log(2) - multidigamma(d, df / 2)",
             mean_inverse="df * inv(scale)"),
    ), ranks={"x": "matrix", "scale": "matrix"}),
)
# fmt: on
