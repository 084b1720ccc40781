"""The trusted part: the only maker of a proved step, and of an answer."""

from derive.kernel.context import Context
from derive.kernel.field import TooLarge, Undecided
from derive.kernel.judge import Link, between
from derive.kernel.proof import Derivation, Fact, Ground, Reason, Step, define, refuted, show, start
from derive.kernel.refute import Counterexample
from derive.kernel.scope import Scope

__all__ = [
    "Context", "Counterexample", "Derivation", "Fact", "Ground", "Link", "Reason", "Scope", "Step",
    "TooLarge", "Undecided", "between", "define", "refuted", "show", "start",
]  # fmt: skip
