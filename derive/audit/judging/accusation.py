"""What a counterexample must be backed by, before a step is called wrong.

The step is offered as an identity, all that it is held against stands near it, and each of its letters is
free to take any value. Each function gives the reason why that is not so, or else nothing.
"""

import re
from collections import Counter

from derive.audit.judging.attempts import Attempt
from derive.audit.judging.claims import Claim
from derive.audit.judging.definitions import is_decorated
from derive.audit.judging.knowledge import Lemma
from derive.audit.reading.opaque import application, symbols_of, unknown_parts
from derive.audit.show import plain
from derive.terms import (
    ZERO,
    Add,
    Big,
    Call,
    Density,
    Derivative,
    Div,
    Indexed,
    Moment,
    Mul,
    Num,
    Prob,
    Sym,
    Term,
    base_of,
)

_SHORT, _LONG = 10, 25
_CONSEQUENCE = re.compile(r"(?i)\b(gives?|giving|yields?|follows that|implies|needs?|must|want)\b[^.]*$")
_PROPERTY = re.compile(r"symmetr|orthogonal|orthonormal|idempotent|projection|eigen|diagonal|square root")


def is_equation(claim: Claim) -> bool:
    """Whether the step poses a condition on its letters, and does not say that two formulas are one."""
    (left, right), chain = claim.terms, claim.chain
    if claim.link != "eq" or not left.free | right.free:
        return False
    if ZERO in (left, right) or (chain.aside and chain.is_special_case):
        return True
    if not claim.opens or unknown_parts(left):
        return False
    # In CoV = … the letters on the left are one new name.
    names = bool(left.free) and left.free.isdisjoint(right.free) and not isinstance(left, Density)
    derived = len(chain.signs) == 1 and _CONSEQUENCE.search(chain.formula.before)
    if (names or derived) and not claim.redefines:
        return True
    short = chain.aside and left.nodes + right.nodes < _SHORT
    return chain.is_special_case or left in right.free or ((short or chain.leads_on) and not claim.redefines)


def _states(claim: Claim) -> bool:
    """Whether the step says what something is, where another only goes on with a calculation."""
    return claim.opens or isinstance(claim.terms[0], Prob | Moment)


def _is_subject(term: Term) -> bool:
    """A density, mean or function as it stands, or its logarithm or slope, or a product of densities."""
    if isinstance(term, Derivative | Mul) or (isinstance(term, Call) and term.function == "log"):
        return all(map(_is_subject, term.children[: None if isinstance(term, Mul) else 1]))
    return isinstance(term, Prob | Moment)


def distant(claim: Claim, found: Attempt) -> str:
    """A line further off may be about another model, or another meaning of a letter."""
    scope, chain, left = found.scope, claim.chain, found.read[0].term

    def is_current(section: int) -> bool:
        return scope.is_one_exercise or abs(chain.formula.section - section) <= 1

    lines = [source.line for source in found.sources if not is_current(source.section)]
    earlier = [(source.line, source.chain) for source in found.sources if isinstance(source, Lemma)]
    for item in found.definitions:
        if item.chain and not is_current(item.chain.formula.section):
            lines.append(item.line)
        elif item.chain and base_of(item.name) in left.free and left.nodes <= 3:
            earlier.append((item.line, item.chain))
    if _states(claim):
        # A chain's first step goes on from the display above it, unless it gives another prior or value.
        anew = not unknown_parts(left) or scope.knowledge.is_local(left)
        anew &= chain.aside or (isinstance(left, Prob) and found.read[1].term.nodes < _LONG)
        if chain.aside and claim.link == "eq" and not claim.model_only:
            lines += [source.line for source in found.sources]
        if not _is_subject(left) or (isinstance(left, Prob) and not found.read[1].term.free):
            lines += [source.line for source in found.sources]
        lines += [line for line, own in earlier if anew or not chain.formula.follows(own.formula)]
    return f"it disagrees with {scope.line(max(lines))}" if lines else ""


def _letters(found: Attempt) -> tuple[frozenset[Sym], frozenset[Sym]]:
    """Those of each side, but under ∝ not those of constant factors."""

    def varying(term: Term) -> frozenset[Sym]:
        if found.link == "propto" and isinstance(term, Mul | Div):
            return frozenset[Sym]().union(*map(varying, term.children))
        if found.link == "propto" and term.free.isdisjoint(found.about):
            return frozenset()
        return frozenset(symbol for symbol in term.free if symbol.name[0] != "#")

    return varying(found.left), varying(found.right)


def _given(found: Attempt) -> frozenset[str]:
    """The names that stand for themselves: a model's, the data, the unknowns and the sizes."""
    scope, parts = found.scope, [part for side in (found.left, found.right) for part in side.walk()]
    sizes = symbols_of(part.size for part in parts if isinstance(part, Big))
    dimensions = symbols_of(size for part in parts for size in part.shape)
    data = {part.base for part in parts if isinstance(part, Indexed) and scope.lexicon.is_data(part.base)}
    given = (*scope.definitions.primitive, *scope.lexicon.random, *found.about, *sizes, *dimensions, *data)
    return frozenset(symbol.name for symbol in given)


def one_sided(found: Attempt) -> list[Sym]:
    """The letters that come or go, and that nothing shows to be free."""
    (left, right), given = _letters(found), _given(found)
    letters = (left - found.right.free) | (right - found.left.free)
    return sorted((symbol for symbol in letters if symbol.name not in given), key=lambda symbol: symbol.name)


def undefined(claim: Claim, found: Attempt) -> str:
    """A letter from nowhere, a word, or a name such as aₙ, stands for something that was not read."""
    known = {symbol.name for symbol in claim.known | found.left.free}
    written = found.read[0].term.free & found.read[1].term.free
    changed = sorted(found.left.free ^ found.right.free, key=lambda symbol: symbol.name)
    words = [s for s in changed if len(s.name) > 1 and s.name.isalpha() and plain(s) == s.name]
    new = [s for s in one_sided(found) if s.name not in known or (is_decorated(s) and s not in written)]
    for symbol in words + new:
        return f"it depends on {plain(symbol)}, for which no definition was found"
    if "the model" in found.cited and found.scope.lexicon.model:
        modelled = {symbol.name for symbol in (*found.scope.lexicon.model.names, *found.left.free)}
        for symbol in sorted(_letters(found)[1], key=lambda symbol: symbol.name):
            if symbol.name not in modelled:
                return f"the model has no {plain(symbol)}; use the file's letters"
    bound = {
        part.index for side in (found.left, found.right) for part in side.walk() if isinstance(part, Big)
    }
    for index in sorted(bound & (found.left.free | found.right.free), key=lambda symbol: symbol.name):
        return f"the index {plain(index)} stands both inside and outside a sum or product"
    parts = [part for side in claim.terms for part in side.walk()]
    for mean in (part for part in parts if isinstance(part, Moment)):
        if any(isinstance(part, Indexed) and part.base is mean.body for part in parts):
            return f"{plain(mean.body)} stands both with an index and without"
    return ""


def is_evidence(claim: Claim, found: Attempt, mended: Term) -> bool:
    """Whether a mend shows a slip. Against another line, a changed letter may be a value put in."""
    left, right = (reading.term for reading in found.read)
    if isinstance(left, Sym) and left in mended.free:
        return False
    letters = [Counter(part for part in side.walk() if isinstance(part, Sym)) for side in (right, mended)]
    matrices = {symbol.name for symbol in found.right.free if len(symbol.shape) == 2}
    if any(getattr(part, "name", "") in matrices for part in (letters[0] - letters[1]) & letters[1]):
        # HH may well be H.
        return False
    return not ((found.sources or claim.redefines) and letters[0] - letters[1] and letters[1] - letters[0])


def open_ended(claim: Claim, found: Attempt) -> str:
    """Why the step may use something unsaid. A small edit that makes it hold shows that it need not."""
    scope, (left, right), given = found.scope, _letters(found), _given(found)
    head, value = (reading.term for reading in found.read)
    if claim.redefines:
        together = any(item.chain and item.chain.formula is claim.chain.formula for item in found.definitions)
        return "" if together else "the two may both be meant"
    unknown = isinstance(head, Prob) and not scope.lexicon.is_data(head.of[0].variable)
    posterior = unknown or (isinstance(head, Moment) and not value.free)
    posterior &= not scope.knowledge.is_local(head)
    posterior &= bool(getattr(head, "given", ()))
    if found.sources and not (posterior and _states(claim)):
        return f"it disagrees with {scope.line(max(source.line for source in found.sources))}"
    if found.inside:
        return "the integrands differ, which a change of variable may explain"
    for atom in found.atoms.values():
        if not application(atom):
            return f"it may use the value of {plain(atom)}"
    if not left | right and any(getattr(part, "function", "") == "log" for part in Add(claim.terms).walk()):
        return "the logarithm may have another base"
    if {Sym("p"), Sym("q")} <= left | right:
        return "q may be 1 − p"
    numbers = [{p.value for p in side.walk() if isinstance(p, Num)} for side in (found.left, found.right)]
    stated = bool(found.sources and value.free) and right <= found.left.free
    stated &= not any(isinstance(source, Lemma) for source in found.sources)
    modelled = (scope.lexicon.model or stated) and numbers[1] <= numbers[0] | {0, 1, 2}
    for symbol in sorted((left - found.right.free) | (right - found.left.free), key=lambda s: s.name):
        if not (modelled and symbol.name in given):
            return f"it may put in a value for {plain(symbol)}"
    for symbol in sorted(left | right, key=lambda symbol: symbol.name):
        counts = {sum(part is Sym(symbol.name) for part in side.walk()) for side in (head, value)}
        moved = len(counts) > 1 and (0 in counts or not symbol.name[-1].isdigit())
        if is_decorated(symbol) and symbol.name not in given and moved:
            return f"it depends on {plain(symbol)}, for which no definition was found"
        if symbol.shape and (not unknown_parts(claim.head) or _PROPERTY.search(scope.lexicon.prose)):
            return f"it may use a property of {plain(symbol)}, such as symmetry"
        if "hat" in symbol.name and symbol.name not in given:
            return f"it may use a property of {plain(symbol)}"
    if claim.chain.aside and claim.opens and found.link == "eq" and not unknown_parts(head):
        return "it may be a condition"
    return ""
