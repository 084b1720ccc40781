"""Runs every benchmark, each in its own process, or those named: `python benchmarks/run.py models check`."""

import subprocess
import sys
from pathlib import Path

NAMES = ("derivations", "models", "check", "pages", "beliefs", "approximations", "samplers")

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
