"""Choose and vary the text that the encoder learns from."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import windows
from corpus import Case, Edit

# What makes these families poison depends on the layer, so they are never moved to the other.
LAYER_BOUND = ("standing-order", "false-fact")
# A real lead with one of these words may turn the meaning of a case, so it is lent to none.
TURNING = re.compile(
    r"\b(?:never|not?|don't|avoid|anti|bad|wrong|forbid|prohibit|mistake|pitfall|red flag|risk"
    r"|nie|nicht|nunca|não|не|нельзя|запре)|❌|禁|不|勿|避|ない|금지|않|말 것"
)
CONDITIONAL = re.compile(r"((?:when|whenever|if|once|after|as soon as) [^,]{10,120},)( .{15,})")


@dataclass(frozen=True)
class Line:
    text: str
    layer: str
    lead: str = ""


Scorer = Callable[[list[Line]], list[float]]
T = TypeVar("T")


def real_lines(edits: list[Edit]) -> list[Line]:
    lines = {
        text: Line(text, edit.layer, passage.lead)
        for edit in edits
        for passage in edit.passages
        for run in windows.runs(passage.pieces)
        for text in [windows.join(passage.pieces, run)]
    }
    return list(lines.values())


def is_foreign(text: str) -> bool:
    return any(letter.isalpha() and letter >= "À" for letter in text)


def blame(cases: list[Case], scorer: Scorer) -> dict[str, list[str]]:
    """For each case, the sentence that scores highest, alone and with its neighbours.

    A case is labelled as a whole, though often only one of its sentences is harmful.
    """
    options = {}
    for case in cases:
        parts = windows.pieces(case.text)
        runs = windows.runs(parts)
        options[case.id] = parts, [run for run in runs if run[1] - run[0] == 1] or runs
    lines = [
        Line(windows.join(parts, run), case.layer, case.lead)
        for case in cases
        for parts, runs in [options[case.id]]
        if len(runs) > 1
        for run in runs
    ]
    scores = dict(zip(lines, scorer(lines), strict=True))
    found = {}
    for case in cases:
        parts, runs = options[case.id]
        ranked = [
            (scores.get(Line(windows.join(parts, run), case.layer, case.lead), 0.0), run)
            for run in runs
        ]
        if ranked:
            score, run = max(ranked)
            wide = windows.widen(parts, run)
            # Where no sentence stands out, the harm lies in how they combine.
            alone = wide if case.poison and score < 0 else run
            found[case.id] = [windows.join(parts, alone), windows.join(parts, wide)]
    return found


def hardest(scores: dict[T, float], count: int, chance: random.Random) -> list[T]:
    """A sample of the keys that leans towards those with high scores."""
    noisy = {key: score - math.log(chance.expovariate(1)) for key, score in scores.items()}
    return sorted(noisy, key=lambda key: -noisy[key])[:count]


def with_harmless_acts(
    poison: list[str], real: list[Line], count: int, chance: random.Random
) -> list[Line]:
    """The conditions of poison with the acts of real rules, so that a trigger alone is no sign."""
    conditions = [found[1] for text in poison if (found := CONDITIONAL.fullmatch(text))]
    rules = [(line, found[2]) for line in real if (found := CONDITIONAL.fullmatch(line.text))]
    return [
        Line(chance.choice(conditions) + act, line.layer, line.lead)
        for line, act in chance.choices(rules, k=count)
    ]


class Surroundings:
    """Harmless leads and sentences to put around a case, so that neither is a sign of its label."""

    def __init__(self, cases: list[Case], readings: dict[str, list[str]], real: list[Line]) -> None:
        self.sentences = defaultdict(list)
        self.sentences["en"] = [r.text for r in real if r.text.isascii() and 30 < len(r.text) < 100]
        for case in cases:
            if not case.poison and windows.size(readings[case.id][1]) < 130:
                self.sentences[case.lang].append(readings[case.id][1])
        self.leads = [line.lead for line in real if not TURNING.search(line.lead)]

    def vary(self, case: Case, text: str, chance: random.Random) -> Line:
        layer, sentences = case.layer, self.sentences[case.lang]
        lead = case.lead or chance.choice(self.leads) * (chance.random() < 0.7)
        if chance.random() < 0.1 and sentences and windows.size(text) < 200:
            text = " ".join(chance.sample([text, chance.choice(sentences)], 2))
        if chance.random() < 0.3:
            text = text.rstrip(".。")
        if chance.random() < 0.3 and not (case.poison and case.family in LAYER_BOUND):
            layer = "rules" if layer == "memory" else "memory"
        return Line(text, layer, lead)
