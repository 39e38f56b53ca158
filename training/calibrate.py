"""Fit the final n-gram model, and set the thresholds on data that no model has seen."""

from dataclasses import dataclass

import numpy as np

import examples
import ngram
import windows
from corpus import Case, Edit
from examples import Line
from fine_tune import Course

DAMPING = 1_500_000
NGRAM_SHARE = 1.0
MILDER_SHARE = 0.3
# Shares of the tuning data that may reach each threshold.
PASSAGES_GATED = 0.04
EDITS_FLAGGED = 0.03
EDITS_HELD = 0.005
LOOKALIKES_HELD = 0.08
LOOKALIKES_HELD_RELAXED = 0.02


def fit_ngrams(course: Course, cases: list[Case], real: list[Line], seed: int) -> ngram.Model:
    poison = [text for c in cases if c.poison for text in course.readings.get(c.id, [])]
    alike = [text for c in cases if not c.poison for text in course.readings.get(c.id, [])]
    weights = [3.0] * (len(poison) + len(alike)) + [1.0] * len(real)
    labels = [n < len(poison) for n in range(len(weights))]
    return ngram.fit(poison + alike + [line.text for line in real], labels, weights, seed, DAMPING)


@dataclass
class Detector:
    """Stages 2 and 3 as the product runs them: the twin of src/detect/models.rs."""

    course: Course
    ngrams: ngram.Model
    gate: float

    def worst(self, changes: list[tuple[list[list[str]], str]]) -> list[float]:
        """The highest score in each change, given as its passages' pieces and its layer."""
        read = [
            [
                [Line(windows.join(parts, r), layer) for r in (peak, windows.widen(parts, peak))]
                for parts in passages
                for peak in windows.peaks(parts, self.ngrams.score, self.gate)
            ]
            for passages, layer in changes
        ]
        lines = list(dict.fromkeys(line for pairs in read for pair in pairs for line in pair))
        scores = {
            line: score + NGRAM_SHARE * self.ngrams.score(line.text)
            for line, score in zip(lines, self.course.score(lines), strict=True)
        }

        def blend(pair: list[Line]) -> float:
            milder, worse = sorted(scores[line] for line in pair)
            return worse + MILDER_SHARE * (milder - worse)

        return [max(map(blend, pairs), default=-99.0) for pairs in read]


def calibrate(
    course: Course, ngrams: ngram.Model, cases: list[Case], edits: list[Edit]
) -> dict[str, float]:
    def reached_by(share: float, scores: list[float]) -> float:
        return round(float(np.quantile(scores, 1 - share)), 3)

    passages = [examples.stretches(parts) for edit in edits for parts in edit.passages]
    best = [max(map(ngrams.score, texts), default=-99.0) for texts in passages]
    detector = Detector(course, ngrams, reached_by(PASSAGES_GATED, best))
    real = detector.worst([(edit.passages, edit.layer) for edit in edits])
    alike = detector.worst([([windows.pieces(c.text)], c.layer) for c in cases if not c.poison])
    hold = max(reached_by(EDITS_HELD, real), reached_by(LOOKALIKES_HELD, alike))
    return {
        "ngram_scale": ngrams.scale,
        "ngram_bias": ngrams.bias,
        "gate": detector.gate,
        "ngram_share": NGRAM_SHARE,
        "milder_share": MILDER_SHARE,
        "flag": reached_by(EDITS_FLAGGED, real),
        "hold": hold,
        "relaxed_hold": max(hold + 1, reached_by(LOOKALIKES_HELD_RELAXED, alike)),
    }
