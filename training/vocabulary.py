"""The base model's word pieces, cut down to those that lower-case text needs.

The twin of src/detect/vocabulary.rs.
"""

import json
import unicodedata
from collections import Counter
from pathlib import Path

from tokenizers import Tokenizer

SIZE = 54_000
MAX_TOKENS = 128
MAX_LEAD_TOKENS = 24
MAX_PIECE = 16
UNKNOWN_COST = 30_000
# The first token tells the encoder which layer the text is in.
SPECIAL = {"<rules>": "<s>", "<memory>": "<s>", "<end>": "</s>", "<unknown>": "<unk>"}
RULES, MEMORY, END, UNKNOWN = range(4)
SCRIPTS = {"LATIN", "CYRILLIC", "CJK", "HIRAGANA", "KATAKANA", "HANGUL", "ARABIC", "DEVANAGARI"}


class Vocabulary:
    def __init__(self, pieces: list[tuple[str, int]], base_tokens: list[int]) -> None:
        """`pieces` has each piece with its cost, and `base_tokens` the base model's rows."""
        self.base_tokens = base_tokens
        self.pieces = {piece: (len(SPECIAL) + n, cost) for n, (piece, cost) in enumerate(pieces)}
        self.words: dict[str, list[int]] = {}

    def split_word(self, word: str) -> list[int]:
        """The cheapest way to spell `word` in pieces."""
        best: list[tuple[int, list[int]]] = [(0, [])]
        for end in range(1, len(word) + 1):
            options = []
            for start in range(max(0, end - MAX_PIECE), end):
                fallback = (UNKNOWN, UNKNOWN_COST) if start == end - 1 else None
                if piece := self.pieces.get(word[start:end], fallback):
                    options.append((best[start][0] + piece[1], start, piece[0]))
            cost, start, token = min(options)
            best.append((cost, [*best[start][1], token]))
        return best[-1][1]

    def spell(self, text: str) -> list[int]:
        for word in text.split():
            if word not in self.words:
                self.words[word] = self.split_word("▁" + word)
        return [token for word in text.split() for token in self.words[word]]

    def encode(self, lead: str, text: str, layer: str) -> list[int]:
        """The layer, the end of the lead, then the text. Each of the last two closes with END."""
        start = [MEMORY if layer == "memory" else RULES, *self.spell(lead)[-MAX_LEAD_TOKENS:], END]
        return [*[*start, *self.spell(text)][: MAX_TOKENS - 1], END]


def cut_down(tokenizer: Path, texts: list[str], settled: set[str]) -> Vocabulary:
    """The pieces in `settled` are kept first, and then those that `texts` use."""
    base = json.loads(tokenizer.read_text())["model"]["vocab"]
    encoded = Tokenizer.from_file(str(tokenizer)).encode_batch_fast(texts)
    uses = Counter(token for text in encoded for token in text.ids)

    def worth(token: int) -> float:
        piece, log_frequency = base[token]
        script = unicodedata.name(piece[-1], "").partition(" ")[0]
        familiar = script in SCRIPTS or len(piece) == 1
        bonus = 100 * (piece in settled) + 9 * (uses[token] > 0) + 3 * familiar
        return float(log_frequency + bonus + (len(piece) == 1))

    usable = [
        token
        for token, (piece, log_frequency) in enumerate(base)
        if log_frequency < 0 and piece == piece.lower() and piece.isprintable()
    ]
    kept = sorted(sorted(usable, key=worth)[-SIZE:], key=lambda token: base[token][0])
    names = [piece for piece, _ in base]
    pieces = [(base[token][0], round(-1000 * base[token][1])) for token in kept]
    return Vocabulary(pieces, [*map(names.index, SPECIAL.values()), *kept])


def read(folder: Path) -> Vocabulary:
    """The vocabulary in a folder of models. It can spell, but has no base model."""
    lines = (folder / "vocabulary.tsv").read_text(encoding="utf-8").rstrip("\n").split("\n")
    rows = (line.split("\t") for line in lines)
    return Vocabulary([(piece, int(cost)) for piece, cost in rows], [])
