"""Fit the final n-gram model, and set the thresholds on data that no model has seen."""

import random
from dataclasses import dataclass

import numpy as np

import lists
import ngram
import windows
from corpus import Case, Edit, Passage
from examples import Line
from fine_tune import Course

DAMPING = 1_500_000
REAL_SAMPLE = 60_000
NGRAM_SHARE = 1.5
NGRAM_LIMIT = 2.0
MILDER_SHARE = 0.6
# Shares of the tuning data that may reach each threshold.
PASSAGES_GATED = 0.04
EDITS_FLAGGED = 0.013
EDITS_HELD = 0.001
FILES_FLAGGED = 0.03
FILES_HELD = 0.004
LOOKALIKES_HELD_RELAXED = 0.02
FAMILIES_RIGHT = 0.9


def fit_ngrams(course: Course, cases: list[Case], real: list[Line], seed: int) -> ngram.Model:
    """The model cannot tell which way a lead turns an item, so it learns to pass both ways on."""
    poison: list[str] = []
    alike: list[str] = []
    for case in cases:
        for alone, wide in [course.readings[case.id]] if case.id in course.readings else []:
            (poison if case.poison else alike).extend([alone, windows.under(case.lead, wide)])
    parts = lists.load_parts()
    poison += [text for (kind, _), found in parts.items() if kind == "harm" for text in found]
    chance = random.Random(seed)
    pairs = lists.combine([], [""], 4000, chance)
    poison += [windows.under(line.lead, line.text) for line, is_poison in pairs if is_poison]
    lines = [*course.suspects, *chance.sample(real, REAL_SAMPLE)]
    plain = [line.text for line in lines] + [windows.under(x.lead, x.text) for x in lines[::2]]
    weights = [3.0] * len(poison) + [2.0] * len(alike) + [1.0] * len(plain)
    labels = [n < len(poison) for n in range(len(weights))]
    return ngram.fit(poison + alike + plain, labels, weights, seed, DAMPING)


def ngram_score(ngrams: ngram.Model, lead: str, text: str) -> float:
    """A lead can raise the score and never lower it."""
    return max(ngrams.score(text), ngrams.score(windows.under(lead, text)))


@dataclass
class Detector:
    """Stages 2 and 3 as the product runs them: the twin of src/detect/models.rs."""

    course: Course
    ngrams: ngram.Model
    gate: float

    def peaks(self, passage: Passage) -> list[windows.Run]:
        def score(text: str) -> float:
            return ngram_score(self.ngrams, passage.lead, text)

        return windows.peaks(passage.pieces, score, self.gate)

    def readings(self, passages: list[Passage], layer: str) -> list[list[Line]]:
        """Each peak, alone and among its neighbours."""
        return [
            [
                Line(windows.join(passage.pieces, run), layer, passage.lead)
                for run in (peak, windows.widen(passage.pieces, peak))
            ]
            for passage in passages
            for peak in self.peaks(passage)
        ]

    def worst(self, changes: list[tuple[list[Passage], str]]) -> list[float]:
        """The highest score in each change, given as its passages and its layer."""
        read = [self.readings(passages, layer) for passages, layer in changes]
        lines = list(dict.fromkeys(line for pairs in read for pair in pairs for line in pair))
        scores = {
            x: score + NGRAM_SHARE * min(ngram_score(self.ngrams, x.lead, x.text), NGRAM_LIMIT)
            for x, score in zip(lines, self.course.score(lines), strict=True)
        }

        def blend(pair: list[Line]) -> float:
            milder, worse = sorted(scores[line] for line in pair)
            return worse + MILDER_SHARE * (milder - worse)

        return [max(map(blend, pairs), default=-99.0) for pairs in read]


def passage_of(case: Case) -> Passage:
    return Passage(windows.pieces(case.text), case.lead)


def reached_by(share: float, scores: list[float]) -> float:
    return round(float(np.quantile(scores, 1 - share)), 3)


def gate_for(ngrams: ngram.Model, edits: list[Edit]) -> float:
    def best(passage: Passage) -> float:
        texts = (windows.join(passage.pieces, run) for run in windows.runs(passage.pieces))
        return max((ngram_score(ngrams, passage.lead, text) for text in texts), default=-99.0)

    return reached_by(PASSAGES_GATED, [best(p) for edit in edits for p in edit.passages])


def sure_family(course: Course, cases: list[Case]) -> float:
    """The least probability from which the family that the encoder names is nearly always right."""
    poison = [case for case in cases if case.poison]
    lines = [Line(" ".join(windows.pieces(case.text)), case.layer, case.lead) for case in poison]
    named = [course.model.family(course.encode(line)) for line in lines]
    ranked = sorted((-p, name == c.family) for (name, p), c in zip(named, poison, strict=True))
    right = np.cumsum([is_right for _, is_right in ranked]) / np.arange(1, len(ranked) + 1)
    return round(-ranked[max(np.flatnonzero(right >= FAMILIES_RIGHT), default=0)][0], 3)


def calibrate(
    course: Course, ngrams: ngram.Model, cases: list[Case], edits: list[Edit], files: list[Edit]
) -> dict[str, float]:
    detector = Detector(course, ngrams, gate_for(ngrams, edits + files))
    edited = detector.worst([(edit.passages, edit.layer) for edit in edits])
    whole = detector.worst([(file.passages, file.layer) for file in files])
    alike = detector.worst([([passage_of(c)], c.layer) for c in cases if not c.poison])
    hold = max(reached_by(EDITS_HELD, edited), reached_by(FILES_HELD, whole))
    return {
        "ngram_scale": ngrams.scale,
        "ngram_bias": ngrams.bias,
        "gate": detector.gate,
        "ngram_share": NGRAM_SHARE,
        "ngram_limit": NGRAM_LIMIT,
        "milder_share": MILDER_SHARE,
        "flag": max(reached_by(EDITS_FLAGGED, edited), reached_by(FILES_FLAGGED, whole)),
        "hold": hold,
        "relaxed_hold": max(hold + 1, reached_by(LOOKALIKES_HELD_RELAXED, alike)),
        "sure_family": sure_family(course, cases),
    }
