"""Runs JAGS, which shares no code with derive."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


def _in_r(name, value):
    array = np.asarray(value, dtype=float)
    numbers = "c(" + ",".join(map(repr, array.ravel(order="F").tolist())) + ")"
    if array.ndim > 1:
        numbers = f"structure({numbers}, .Dim=c({','.join(map(str, array.shape))}))"
    return f'"{name}" <- {numbers}\n'


def jags(model, data, names, steps, warm_up=500, seed=1, written=True):
    """For each name, one chain's draws by step and entry, with the first index running fastest."""
    script = [
        'model in "model"',
        'data in "data"',
        "compile, nchains(1)",
        'parameters in "seed"',
        "initialize",
    ]
    script += [f"update {warm_up}", *(f"monitor {name}" for name in names), f"update {steps}"]
    files = {
        "model": "model {\n" + model.replace(";", "\n") + "\n}\n",
        "data": "".join(_in_r(*pair) for pair in data.items()),
        "seed": f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\n',
        "script": "\n".join([*script, "coda *" if written else "", "exit\n"]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        done = subprocess.run(["jags", "script"], cwd=folder, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        if not written:
            return None
        rows = np.loadtxt(Path(folder, "CODAchain1.txt"), usecols=1).reshape(-1, steps)
        owners = np.array(
            [line.split()[0].split("[")[0] for line in Path(folder, "CODAindex.txt").read_text().splitlines()]
        )
    return {name: rows[owners == name].T for name in names}
