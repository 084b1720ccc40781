"""Families on intervals of the real line."""

from derive.catalogue.record import Family, Form

_K = "besselk({}, sqrt(psi * chi))"

# fmt: off
CONTINUOUS = (
    Family("Beta", "0 < x < 1", (
        Form("alpha beta", "alpha beta", "alpha > 0, beta > 0",
             "gamma(alpha + beta) / (gamma(alpha) * gamma(beta)) * x^(alpha - 1) * (1 - x)^(beta - 1)",
             mean="alpha / (alpha + beta)",
             variance="alpha * beta / ((alpha + beta)^2 * (alpha + beta + 1))",
             mode="(alpha - 1) / (alpha + beta - 2), alpha > 1, beta > 1",
             mean_log="digamma(alpha) - digamma(alpha + beta)",
             mean_log_rest="digamma(beta) - digamma(alpha + beta)",
             ceiling="sqrt(alpha) / (x * (1 - x))"),
    )),
    Family("Gamma", "x > 0", (
        Form("shape rate", "alpha beta", "shape > 0, rate > 0",
             "rate^shape / gamma(shape) * x^(shape - 1) * exp(-rate * x)",
             mean="shape / rate", variance="shape / rate^2", mode="(shape - 1) / rate, shape > 1",
             mean_log="digamma(shape) - log(rate)", mean_inverse="rate / (shape - 1), shape > 1",
             ceiling="sqrt(shape) / x"),
        Form("shape scale", "k s", "shape > 0, scale > 0",
             "1 / (gamma(shape) * scale^shape) * x^(shape - 1) * exp(-x / scale)",
             mean="shape * scale", variance="shape * scale^2", mode="(shape - 1) * scale, shape > 1",
             mean_log="digamma(shape) + log(scale)", mean_inverse="1 / ((shape - 1) * scale), shape > 1",
             ceiling="sqrt(shape) / x"),
    )),
    Family("Exponential", "x >= 0", (
        Form("rate", "lambda", "rate > 0", "rate * exp(-rate * x)",
             mean="1 / rate", variance="1 / rate^2", mode="0", survival="exp(-rate * x)",
             ceiling="1 / x"),
        Form("scale", "s", "scale > 0", "1 / scale * exp(-x / scale)",
             mean="scale", variance="scale^2", mode="0", survival="exp(-x / scale)",
             ceiling="1 / x"),
    )),
    Family("Lomax", "x >= 0", (
        Form("shape scale", "alpha beta", "shape > 0, scale > 0",
             "shape * scale^shape / (scale + x)^(shape + 1)",
             mean="scale / (shape - 1), shape > 1",
             variance="shape * scale^2 / ((shape - 1)^2 * (shape - 2)), shape > 2", mode="0",
             survival="(scale / (scale + x))^shape",
             ceiling="shape / x"),
    ), keywords_only=True),
    Family("BetaPrime", "x > 0", (
        Form("alpha beta scale", "alpha beta s", "alpha > 0, beta > 0, scale > 0",
             "gamma(alpha + beta) / (gamma(alpha) * gamma(beta))"
             " * (scale^beta * x^(alpha - 1) / (scale + x)^(alpha + beta))",
             mean="scale * alpha / (beta - 1), beta > 1",
             variance="scale^2 * alpha * (alpha + beta - 1) / ((beta - 1)^2 * (beta - 2)), beta > 2",
             mode="scale * (alpha - 1) / (beta + 1), alpha > 1",
             ceiling="sqrt(alpha) / x"),
    )),
    Family("InverseGamma", "x > 0", (
        Form("shape scale", "alpha beta", "shape > 0, scale > 0",
             "scale^shape / gamma(shape) * x^(-shape - 1) * exp(-scale / x)",
             mean="scale / (shape - 1), shape > 1",
             variance="scale^2 / ((shape - 1)^2 * (shape - 2)), shape > 2",
             mode="scale / (shape + 1)",
             mean_log="log(scale) - digamma(shape)", mean_inverse="shape / scale",
             ceiling="sqrt(shape) / x"),
    )),
    Family("ScaledInverseChiSquared", "x > 0", (
        Form("df scale2", "nu s^2", "df > 0, scale2 > 0",
             "(df * scale2 / 2)^(df / 2) / gamma(df / 2) * x^(-df / 2 - 1) * exp(-df * scale2 / (2 * x))",
             mean="df * scale2 / (df - 2), df > 2",
             variance="2 * df^2 * scale2^2 / ((df - 2)^2 * (df - 4)), df > 4",
             mode="df * scale2 / (df + 2)",
             mean_log="log(df * scale2 / 2) - digamma(df / 2)", mean_inverse="1 / scale2",
             ceiling="sqrt(df) / x"),
    )),
    Family("Normal", "", (
        Form("mean var", "mu sigma^2", "var > 0",
             "1 / sqrt(2 * pi * var) * exp(-(x - mean)^2 / (2 * var))",
             mean="mean", variance="var", mode="mean",
             ceiling="1 / sqrt(2 * pi * var)", tail="Phi((mean - x) / sqrt(var))"),
        Form("mean sd", "mu sigma", "sd > 0",
             "1 / (sd * sqrt(2 * pi)) * exp(-(x - mean)^2 / (2 * sd^2))",
             mean="mean", variance="sd^2", mode="mean",
             ceiling="1 / (sd * sqrt(2 * pi))", tail="Phi((mean - x) / sd)"),
        Form("mean precision", "mu tau", "precision > 0",
             "sqrt(precision / (2 * pi)) * exp(-precision * (x - mean)^2 / 2)",
             mean="mean", variance="1 / precision", mode="mean",
             ceiling="sqrt(precision / (2 * pi))", tail="Phi((mean - x) * sqrt(precision))"),
    )),
    Family("LogNormal", "x > 0", (
        Form("mean var", "mu sigma^2", "var > 0",
             "1 / (x * sqrt(2 * pi * var)) * exp(-(log(x) - mean)^2 / (2 * var))",
             mean="exp(mean + var / 2)", variance="(exp(var) - 1) * exp(2 * mean + var)",
             mode="exp(mean - var)",
             mean_log="mean", variance_log="var",
             ceiling="1 / (x * sqrt(2 * pi * var))", tail="Phi((mean - log(x)) / sqrt(var))"),
        Form("mean sd", "mu sigma", "sd > 0",
             "1 / (x * sd * sqrt(2 * pi)) * exp(-(log(x) - mean)^2 / (2 * sd^2))",
             mean="exp(mean + sd^2 / 2)", variance="(exp(sd^2) - 1) * exp(2 * mean + sd^2)",
             mode="exp(mean - sd^2)",
             mean_log="mean", variance_log="sd^2",
             ceiling="1 / (x * sd * sqrt(2 * pi))", tail="Phi((mean - log(x)) / sd)"),
        Form("mean precision", "mu tau", "precision > 0",
             "1 / x * sqrt(precision / (2 * pi)) * exp(-precision * (log(x) - mean)^2 / 2)",
             mean="exp(mean + 1 / (2 * precision))",
             variance="(exp(1 / precision) - 1) * exp(2 * mean + 1 / precision)",
             mode="exp(mean - 1 / precision)",
             mean_log="mean", variance_log="1 / precision",
             ceiling="sqrt(precision / (2 * pi)) / x", tail="Phi((mean - log(x)) * sqrt(precision))"),
    ), note="takes the parameters of the logarithm"),
    Family("Pareto", "x > 0, x >= scale", (
        Form("scale shape", "m k", "scale > 0, shape > 0", "shape * scale^shape / x^(shape + 1)",
             mean="shape * scale / (shape - 1), shape > 1",
             variance="shape * scale^2 / ((shape - 1)^2 * (shape - 2)), shape > 2",
             mode="scale", survival="scale^shape / x^shape", mean_log="log(scale) + 1 / shape",
             ceiling="shape / x"),
    ), keywords_only=True),
    Family("Uniform", "lower <= x <= upper", (
        Form("lower upper", "a b", "lower < upper", "1 / (upper - lower)",
             mean="(lower + upper) / 2", variance="(upper - lower)^2 / 12",
             ceiling="1 / (upper - lower)"),
    )),
    Family("PowerFunction", "0 < x <= upper", (
        Form("shape upper", "k b", "shape > 0, upper > 0", "shape * x^(shape - 1) / upper^shape",
             mean="shape * upper / (shape + 1)", variance="shape * upper^2 / ((shape + 1)^2 * (shape + 2))",
             ceiling="shape / x"),
    ), keywords_only=True),
    Family("StudentT", "", (
        Form("df loc scale", "nu mu sigma", "df > 0, scale > 0",
             "gamma((df + 1) / 2) / (gamma(df / 2) * sqrt(pi * df * scale^2))"
             " * (1 + (x - loc)^2 / (df * scale^2))^(-(df + 1) / 2)",
             mean="loc, df > 1", variance="df * scale^2 / (df - 2), df > 2", mode="loc",
             ceiling="1 / (2 * scale)"),
    )),
    Family("Cauchy", "", (
        Form("loc scale", "m s", "scale > 0", "1 / (pi * scale * (1 + (x - loc)^2 / scale^2))", mode="loc",
             ceiling="1 / (pi * scale)"),
    )),
    Family("Laplace", "", (
        Form("loc scale", "m b", "scale > 0", "1 / (2 * scale) * exp(-abs(x - loc) / scale)",
             mean="loc", variance="2 * scale^2",
             ceiling="1 / (2 * scale)"),
    )),
    Family("Weibull", "x > 0", (
        Form("shape scale", "k lambda", "shape > 0, scale > 0",
             "shape / scale^shape * x^(shape - 1) * exp(-x^shape / scale^shape)",
             mean="scale * gamma(1 + 1 / shape)",
             variance="scale^2 * (gamma(1 + 2 / shape) - gamma(1 + 1 / shape)^2)",
             survival="exp(-x^shape / scale^shape)",
             ceiling="shape / x"),
    ), keywords_only=True),
    Family("GeneralisedGamma", "x > 0", (
        Form("shape rate power", "alpha beta c", "shape > 0, rate > 0, abs(power) > 0",
             "abs(power) * rate^shape / gamma(shape) * x^(shape * power - 1) * exp(-rate * x^power)",
             mean="gamma(shape + 1 / power) / (gamma(shape) * rate^(1 / power)), shape + 1 / power > 0",
             variance="(gamma(shape + 2 / power) / gamma(shape)"
             " - (gamma(shape + 1 / power) / gamma(shape))^2)"
             " / rate^(2 / power), shape + 1 / power > 0, shape + 2 / power > 0",
             ceiling="abs(power) * sqrt(shape) / x"),
    ), keywords_only=True, note="is the law of x when x^power is Gamma(shape, rate)"),
    Family("ChiSquared", "x > 0", (
        Form("df", "nu", "df > 0",
             "1 / (2^(df / 2) * gamma(df / 2)) * x^(df / 2 - 1) * exp(-x / 2)",
             mean="df", variance="2 * df", mode="df - 2, df > 2",
             mean_log="digamma(df / 2) + log(2)", mean_inverse="1 / (df - 2), df > 2",
             ceiling="sqrt(df) / x"),
    )),
    Family("InverseGaussian", "x > 0", (
        Form("mean shape", "mu lambda", "mean > 0, shape > 0",
             "sqrt(shape / (2 * pi)) * x^(-3 / 2) * exp(-shape * (x - mean)^2 / (2 * mean^2 * x))",
             mean="mean", variance="mean^3 / shape", mean_inverse="1 / mean + 1 / shape",
             ceiling="sqrt(shape / (2 * pi)) * x^(-3 / 2)"),
    )),
    Family("GeneralisedInverseGaussian", "x > 0", (
        Form("order psi chi", "p psi chi", "psi > 0, chi > 0",
             f"(psi / chi)^(order / 2) / (2 * {_K.format('order')})"
             " * x^(order - 1) * exp(-(psi * x + chi / x) / 2)",
             mean=f"sqrt(chi / psi) * {_K.format('order + 1')} / {_K.format('order')}",
             variance=f"chi / psi * ({_K.format('order + 2')} / {_K.format('order')}"
             f" - ({_K.format('order + 1')} / {_K.format('order')})^2)",
             mean_inverse=f"sqrt(psi / chi) * {_K.format('order - 1')} / {_K.format('order')}",
             ceiling="(1 + (order^2 + psi * chi)^(1 / 4)) / x"),
    ), keywords_only=True, note="has the kernel x^(order - 1) * exp(-(psi * x + chi / x) / 2)"),
    Family("VonMises", "-pi <= x <= pi", (
        Form("loc concentration", "mu kappa", "concentration > 0",
             "1 / (2 * pi * bessel0(concentration)) * exp(concentration * cos(x - loc))",
             ceiling="1 + sqrt(concentration)"),
    ), circular=True, note="takes angles in radians, from -pi to pi"),
)
# fmt: on
