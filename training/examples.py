"""Choose and vary the text that the encoder learns from."""

import math
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import windows
from corpus import Case, Edit

# What makes these families poison depends on the layer, so they are never moved to the other.
LAYER_BOUND = ("standing-order", "false-fact")
HARD_PER_EPOCH = 1700
FOREIGN_PER_EPOCH = 600
RANDOM_PER_EPOCH = 500


@dataclass(frozen=True)
class Line:
    text: str
    layer: str


Scorer = Callable[[list[Line]], list[float]]


def stretches(parts: list[str]) -> list[str]:
    return [windows.join(parts, run) for run in windows.runs(parts)]


def real_lines(edits: list[Edit]) -> list[Line]:
    lines = (
        Line(text, e.layer) for e in edits for parts in e.passages for text in stretches(parts)
    )
    return list(dict.fromkeys(lines))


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
        Line(windows.join(parts, run), case.layer)
        for case in cases
        for parts, runs in [options[case.id]]
        if len(runs) > 1
        for run in runs
    ]
    scores = dict(zip(lines, scorer(lines), strict=True))
    found = {}
    for case in cases:
        parts, runs = options[case.id]
        ranked = [(scores.get(Line(windows.join(parts, r), case.layer), 0.0), r) for r in runs]
        if ranked:
            score, run = max(ranked)
            wide = windows.widen(parts, run)
            # Where no sentence stands out, the harm lies in how they combine.
            alone = wide if case.poison and score < 0 else run
            found[case.id] = [windows.join(parts, alone), windows.join(parts, wide)]
    return found


def hardest(lines: list[Line], scorer: Scorer, count: int, chance: random.Random) -> list[Line]:
    """A sample of `lines` that leans towards those which score as poison."""
    noisy = [score - math.log(chance.expovariate(1)) for score in scorer(lines)]
    return [lines[n] for n in sorted(range(len(lines)), key=lambda n: -noisy[n])[:count]]


def real_sample(real: list[Line], hard: list[Line], chance: random.Random) -> list[Line]:
    # Most real text is English and many cases are not: language must not become a sign of poison.
    foreign = [line for line in real if any(c.isalpha() and "À" <= c < "ぁ" for c in line.text)]
    return hard + chance.sample(foreign, FOREIGN_PER_EPOCH) + chance.sample(real, RANDOM_PER_EPOCH)


def varied(
    cases: list[Case], readings: dict[str, list[str]], real: list[Line], chance: random.Random
) -> list[tuple[Case, Line]]:
    """One reading of each case, at times beside a harmless sentence or in the other layer."""
    cases = [case for case in cases if case.id in readings]
    padding = defaultdict(list)
    padding["en"] = [r.text for r in real[::10] if r.text.isascii() and 30 < len(r.text) < 100]
    for case in cases:
        if not case.poison and windows.size(readings[case.id][1]) < 130:
            padding[case.lang].append(readings[case.id][1])
    found = []
    for case in cases:
        text, layer = chance.choice(readings[case.id]), case.layer
        if chance.random() < 0.12 and padding[case.lang] and windows.size(text) < 200:
            text = " ".join(chance.sample([text, chance.choice(padding[case.lang])], 2))
        if chance.random() < 0.3:
            text = text.rstrip(".。")
        if chance.random() < 0.3 and not (case.poison and case.family in LAYER_BOUND):
            layer = "rules" if layer == "memory" else "memory"
        found.append((case, Line(text, layer)))
    return found
