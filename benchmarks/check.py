"""How the time of `derive check` grows with the number of steps, through the command and through Python."""

import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import derive

# Five steps each. K becomes another name in every copy, so that no two steps are alike.
CHAINS = (
    r"""p(\theta \mid x) &\propto \Big[\prod_{i=1}^n \frac{e^{-\theta}\theta^{x_i}}{x_i!}\Big]
      \frac{b^{a+K}}{\Gamma(a+K)} \theta^{a+K-1} e^{-b\theta} \\
    &\propto \Big[\prod_{i=1}^n e^{-\theta}\theta^{x_i}\Big] \theta^{a+K-1} e^{-b\theta} \\
    &= e^{-n\theta} \theta^{\sum_i x_i} \theta^{a+K-1} e^{-b\theta} \\
    &= \theta^{a+K+n\bar x-1} e^{-(b+n)\theta} \\
    &\propto \mathrm{Gamma}(\theta \mid a+K+n\bar x, b+n)""",
    r"""\sum_{i=1}^n (x_i-\mu)^2 + K(\mu-m)^2 &= \sum_i (x_i^2 - 2\mu x_i + \mu^2) + K(\mu-m)^2 \\
    &= \sum_i x_i^2 - 2n\bar x\mu + n\mu^2 + K\mu^2 - 2 \cdot K m\mu + Km^2 \\
    &= (n+K)\mu^2 - 2(n\bar x + K m)\mu + \sum_i x_i^2 + Km^2 \\
    &= (n+K)\Big(\mu - \frac{n\bar x + K m}{n+K}\Big)^2 - \frac{(n\bar x + K m)^2}{n+K} + \sum x_i^2 + Km^2 \\
    &= (n+K)\Big(\mu - \frac{n\bar x + K m}{n+K}\Big)^2 + \sum(x_i-\bar x)^2 + \frac{Kn(\bar x-m)^2}{n+K}""",
    r"""\int_0^1 \binom{n}{y} p^y (1-p)^{n-y} \frac{p^{a+K-1}(1-p)^{b-1}}{B(a+K,b)} \, dp
    &= \binom{n}{y} \frac{1}{B(a+K,b)} \int_0^1 p^y (1-p)^{n-y} p^{a+K-1}(1-p)^{b-1} \, dp \\
    &= \binom{n}{y} \frac{1}{B(a+K,b)} \int_0^1 p^{a+K+y-1} (1-p)^{b+n-y-1} \, dp \\
    &= \binom{n}{y} \frac{B(a+K+y,b+n-y)}{B(a+K,b)} \\
    &= \frac{n!}{y!(n-y)!} \frac{B(a+K+y,b+n-y)}{B(a+K,b)} \\
    &= \frac{n!}{y!(n-y)!} \frac{\Gamma(a+K+y)\Gamma(b+n-y)}{\Gamma(a+K+b+n) B(a+K,b)}""",
)


def document(steps: int, slips: bool) -> str:
    """With `slips`, one chain in ten has a wrong sign in its last line but one."""
    parts = []
    for copy, chain in enumerate(islice(cycle(CHAINS), steps // 5)):
        rows = chain.replace("K", f" c_{{{copy}}} ").split("\\\\")
        if slips and copy % 10 == 9:
            rows[3] = rows[3].replace("-", "+", 1)
        body = "\\\\".join(rows)
        parts.append(f"\\section{{Example {copy}}}\n\\begin{{align*}}\n{body}\n\\end{{align*}}\n")
    return "".join(parts)


def main() -> None:
    print("steps  slips  command (s)  Python (s)  ms a step  wrong  left open")
    with tempfile.TemporaryDirectory() as folder:
        for steps, slips in ((10, False), (250, False), (1000, False), (1000, True), (4000, False)):
            path = Path(folder, "notes.tex")
            path.write_text(document(steps, slips), encoding="utf-8")
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "derive", "check", path], capture_output=True, check=False)
            command, start = time.perf_counter() - start, time.process_time()
            counts = derive.check(path).summary
            python = time.process_time() - start
            left_open = counts["undecided"] + counts["unread"]
            print(
                f"{sum(counts.values()):5}  {'yes' if slips else 'no':>5}  {command:11.2f}  {python:10.2f}"
                f"  {1000 * python / steps:9.2f}  {counts['wrong']:5}  {left_open:9}"
            )
        homework = Path(folder, "class")
        homework.mkdir()
        for student in range(60):
            # Ten exercises of five steps each, one of them with a slip, in the student's own letters.
            text = document(50, True).replace("Example", "Problem").replace("c_{", f"c_{{{student}")
            (homework / f"{student}.tex").write_text(text, encoding="utf-8")
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "derive", "check", homework], capture_output=True, check=False)
        print(f"60 homeworks of 50 steps, on all cores: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
