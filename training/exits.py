"""Fit the tests by which the product leaves the encoder early, on the weights in models/.

At each exit, a small network on the averaged state says how likely the sentence is to end up
flagged, and the n-gram score is added. The twin of src/detect/exits.rs.
"""

import argparse
import json
import random
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import corpus
import ngram
import vocabulary
import windows
from calibrate import DAMPING, ngram_score
from corpus import Case, Edit, Passage
from encoder import WIDTH
from examples import TURNING

MODELS = Path(__file__).resolve().parent.parent / "models"
SEED = 1
# After how many layers each exit comes. The last one spares the reading among neighbours.
EXITS = [0, 1, 2, 4, 6]
HIDDEN = 128
EPOCHS = 15
TUNING_LEADS = 4
# How far, in log-odds, each threshold lies below the lowest score of the tuning poison.
MARGIN = 1.5


@dataclass
class Peak:
    """A sentence that passes the n-gram gate."""

    # For the words and then each layer, the averaged state and then the n-gram score.
    features: NDArray[np.float32]
    # What the whole encoder makes of it, alone and among its neighbours.
    score: float


class Shipped:
    """The models as the product runs them, in whole bytes."""

    def __init__(self, folder: Path) -> None:
        self.calibration = json.loads((folder / "calibration.json").read_text())
        self.vocabulary = vocabulary.read(folder)
        table = np.fromfile(folder / "ngrams.bin", np.uint8).reshape(-1, 2)
        scale, bias = self.calibration["ngram_scale"], self.calibration["ngram_bias"]
        self.ngrams = ngram.Model(table[:, 0], table[:, 1].view(np.int8), scale, bias, DAMPING)
        rows = np.fromfile(folder / "words.bin", np.uint8).reshape(-1, 4 + WIDTH // 2)
        levels = np.stack([rows[:, 4:] & 15, rows[:, 4:] >> 4], 2).reshape(-1, WIDTH)
        self.words = (levels.astype(np.float32) - 7.5) * rows[:, :4].copy().view("<f4")
        model = onnx.load(folder / "encoder.onnx")
        norms = [node for node in model.graph.node if node.op_type == "LayerNormalization"]
        # The first norm is that of the words, and each layer then has two.
        self.states = [node.output[0] for node in norms[::2]]
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, self.states))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def read(self, lead: str, text: str, layer: str) -> Peak:
        tokens = self.vocabulary.encode(lead, text, layer)
        is_lead = (np.arange(len(tokens)) < tokens.index(vocabulary.END)).astype(np.float32)
        shares = (1 - is_lead) / (1 - is_lead).sum()
        inputs = {
            "words": self.words[tokens],
            "positions": np.arange(len(tokens), dtype=np.int32),
            "memory": np.array([layer == "memory"], np.float32),
            "lead": is_lead[:, None],
            "shares": shares[None],
        }
        scores, *states = self.session.run(None, inputs)
        ngrams = min(ngram_score(self.ngrams, lead, text), self.calibration["ngram_limit"])
        features = np.array([[*(shares @ state), ngrams] for state in states], np.float32)
        return Peak(features, float(scores[0, 0] + self.calibration["ngram_share"] * ngrams))

    def peaks(self, passage: Passage, layer: str) -> list[Peak]:
        def score(text: str) -> float:
            return ngram_score(self.ngrams, passage.lead, text)

        found = []
        for run in windows.peaks(passage.pieces, score, self.calibration["gate"]):
            alone, wide = (
                windows.join(passage.pieces, one)
                for one in (run, windows.widen(passage.pieces, run))
            )
            peak = self.read(passage.lead, alone, layer)
            other = peak if wide == alone else self.read(passage.lead, wide, layer)
            milder, worse = sorted([peak.score, other.score])
            blend = worse + self.calibration["milder_share"] * (milder - worse)
            found.append(Peak(peak.features, blend))
        return found


def network(peaks: list[Peak], layers: int, flag: float) -> NDArray[np.float32]:
    """A row for each hidden unit: its weights, its bias, and its own weight in the result.

    It is not given the n-gram score, which is too good on the text that both were fitted on.
    """
    states = np.array([peak.features[layers, :-1] for peak in peaks])
    mean, spread = states.mean(0), states.std(0)
    model = MLPClassifier((HIDDEN,), alpha=1, max_iter=EPOCHS, random_state=SEED)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((states - mean) / spread, [peak.score >= flag for peak in peaks])
    weights = model.coefs_[0].T / spread
    return np.column_stack([weights, model.intercepts_[0] - weights @ mean, model.coefs_[1]])


def score(units: NDArray[np.float32], features: NDArray[np.float32]) -> float:
    hidden = np.maximum(units[:, :WIDTH] @ features[:-1] + units[:, WIDTH], 0)
    return float(hidden @ units[:, WIDTH + 1] + features[-1])


def write(folder: Path, shipped: Shipped, train: list[Peak], poison: list[list[Peak]]) -> None:
    """`poison` has the peaks of cases that no model has seen. No exit changes their verdicts."""
    flag, hold = shipped.calibration["flag"], shipped.calibration["hold"]
    deciding = [
        [peak for peak in case if peak.score >= (hold if worst >= hold else flag)]
        for case in poison
        if (worst := max((peak.score for peak in case), default=-99)) >= flag
    ]
    exits, data = [], b""
    for layers in EXITS:
        units = network(train, layers, flag).astype("<f4")
        least = min(max(score(units, p.features[layers]) for p in case) for case in deciding)
        state, threshold = shipped.states[layers], round(least - MARGIN, 3)
        exits.append({"state": state, "layers": layers, "offset": len(data), "threshold": threshold})
        data += units.tobytes()
    (folder / "exits.bin").write_bytes(data)
    (folder / "exits.json").write_text(json.dumps(exits, indent=2) + "\n")


def gather(
    shipped: Shipped, cases: list[Case], edits: list[Edit]
) -> tuple[list[Peak], list[list[Peak]]]:
    """The peaks to train on, and those of each tuning poison under several leads."""
    chance = random.Random(SEED)
    real = {
        (tuple(passage.pieces), passage.lead, edit.layer): (passage, edit.layer)
        for edit in edits
        if edit.split == "train"
        for passage in edit.passages
    }
    leads = [lead for _, lead, _ in real if not TURNING.search(lead)]

    def peaks(case: Case) -> list[Peak]:
        # Real text nearly always has a lead. If cases had none, a lead would pass for harmless.
        lead = case.lead or chance.choice(leads) * (chance.random() < 0.85)
        return shipped.peaks(Passage(windows.pieces(case.text), lead), case.layer)

    chosen = [c for c in cases if c.split == "train" and (c.poison or chance.random() < 0.5)]
    tune = [case for case in cases if case.split == "tune" and case.poison]
    train = [peak for case in chosen for peak in peaks(case)]
    poison = [peaks(case) for case in tune * TUNING_LEADS]
    train += [peak for passage, layer in real.values() for peak in shipped.peaks(passage, layer)]
    return train, poison


def fit(folder: Path, cases: list[Case], edits: list[Edit]) -> None:
    shipped = Shipped(folder)
    write(folder, shipped, *gather(shipped, cases, edits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that mine.py wrote")
    folder = parser.parse_args().corpus
    edits = [edit for name in corpus.SOURCES for edit in corpus.load_edits(folder / name)]
    fit(MODELS, corpus.load_cases(), edits)


if __name__ == "__main__":
    main()
