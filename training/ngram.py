"""Stage 2: logistic regression on hashed character and word n-grams.

The twin of src/detect/ngram.rs.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

BITS = 20
BASE = 0x100000001B3
MIX = np.uint64(0x9E3779B97F4A7C15)
FIRST_IDEOGRAPH = 0x2E80
POWERS = np.array([pow(BASE, n, 2**64) for n in range(1024)], dtype=np.uint64)
INVERSES = np.array([pow(BASE, -n, 2**64) for n in range(1024)], dtype=np.uint64)
IN_WORD = np.array([chr(n).isalnum() or n == 128 for n in range(129)])


def buckets(text: str) -> NDArray[np.uint32]:
    """The distinct buckets of the character 2-5-grams, ideographs and word 1-2-grams."""
    codes = np.frombuffer(f" {text} ".encode("utf-32-le"), dtype=np.uint32).astype(np.uint64)
    codes[(codes >= ord("0")) & (codes <= ord("9"))] = ord("0")
    count = len(codes)
    sums = np.zeros(count + 1, dtype=np.uint64)
    np.cumsum(codes * POWERS[:count], out=sums[1:])
    grams = [(sums[n:] - sums[:-n]) * INVERSES[: max(0, count + 1 - n)] for n in range(2, 6)]
    in_word = IN_WORD[np.minimum(codes, 128)]
    edges = np.flatnonzero(in_word[1:] != in_word[:-1]) + 1
    words = (sums[edges[1::2]] - sums[edges[::2]]) * INVERSES[edges[::2]] * MIX
    grams += [codes[codes >= FIRST_IDEOGRAPH], words, words[:-1] * MIX + words[1:]]
    return np.unique(((np.concatenate(grams) * MIX) >> np.uint64(64 - BITS)).astype(np.uint32))


@dataclass
class Model:
    """Two bytes a bucket: how rare it is, and its weight."""

    rarity: NDArray[np.uint8]
    weight: NDArray[np.int8]
    scale: float
    bias: float
    damping: int
    scores: dict[str, float] = field(default_factory=dict)

    def score(self, text: str) -> float:
        if text not in self.scores:
            found = buckets(text)
            rarity = self.rarity[found].astype(np.float64)
            total = rarity @ self.weight[found] / np.sqrt(rarity @ rarity + self.damping)
            self.scores[text] = float(total * self.scale + self.bias)
        return self.scores[text]


def fit(
    texts: list[str], labels: list[bool], weights: list[float], seed: int, damping: int = 0
) -> Model:
    """`damping` is added to each squared length, so that a few words cannot score as a sentence."""
    rows = [buckets(text) for text in texts]
    columns = np.concatenate(rows).astype(np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    counts = np.bincount(columns, minlength=2**BITS)
    # Buckets seen once or twice are capped, or unfamiliar names would drown the other words.
    rarity = np.round(16 * (1 + np.log(len(rows) / np.maximum(counts, 20)))).astype(np.uint8)
    values = rarity[columns].astype(np.float64)
    values /= np.repeat(np.sqrt(np.add.reduceat(values**2, starts[:-1]) + damping), np.diff(starts))
    matrix = csr_matrix((values, columns, starts), shape=(len(rows), 2**BITS))
    model = LogisticRegression(C=10, solver="liblinear", dual=True, tol=0.1, random_state=seed)
    model.fit(matrix, labels, sample_weight=weights)
    scale = float(np.quantile(np.abs(model.coef_), 0.99999) / 127)
    weight = np.clip(np.round(model.coef_[0] / scale), -127, 127).astype(np.int8)
    return Model(rarity, weight, scale, float(model.intercept_[0]), damping)
