"""The encoder's course of training, one resumable epoch at a time."""

import random
from dataclasses import dataclass
from pathlib import Path

import torch

import encoder
import examples
import ngram
import windows
from corpus import Case
from examples import Line
from vocabulary import Vocabulary

# The share of the peak learning rate at the start and the end of each epoch.
PACES = [(1.0, 0.95), (0.95, 0.85), (0.85, 0.7), (0.7, 0.45), (0.45, 0.0)]
FIRST_LATE_EPOCH = 3
WARM_UP = 0.15
SUSPECTS = 9000
FIRST_SUSPECTS = 4000


@dataclass
class Course:
    vocabulary: Vocabulary
    model: encoder.Encoder
    optimiser: torch.optim.Optimizer
    # The real lines that look most like poison to a first n-gram model, worst first.
    suspects: list[Line]
    readings: dict[str, list[str]]
    epochs_done: int = 0

    def score(self, lines: list[Line]) -> list[float]:
        return self.model.score([self.vocabulary.encode(line.text, line.layer) for line in lines])


def begin(base: Path, cases: list[Case], real: list[Line], seed: int) -> Course:
    cases = [case for case in cases if not case.late]
    whole = [" ".join(windows.pieces(case.text))[:1000] for case in cases]
    texts = whole + [line.text for line in real]
    labels = [case.poison for case in cases] + [False] * len(real)
    first = ngram.fit(texts, labels, [3.0 if label else 0.5 for label in labels], seed)
    readings = examples.blame(cases, lambda lines: [first.score(line.text) for line in lines])
    torch.manual_seed(seed)
    vocabulary = Vocabulary(base / "tokenizer.json", whole + [line.text for line in real[::3]])
    model = encoder.Encoder(base / "model.safetensors", vocabulary)
    return Course(
        vocabulary,
        model,
        encoder.optimiser_for(model),
        sorted(real, key=lambda line: -first.score(line.text))[:SUSPECTS],
        # Only the encoder is trusted to pick out single sentences.
        {name: found[1:] * 2 for name, found in readings.items()},
    )


def advance(course: Course, cases: list[Case], real: list[Line], seed: int) -> None:
    epoch = course.epochs_done
    chance = random.Random(f"{seed} {epoch}")
    torch.manual_seed(seed + epoch)
    late = [case for case in cases if case.late] if epoch >= FIRST_LATE_EPOCH else []
    cases = [case for case in cases if not case.late]
    if epoch in (1, FIRST_LATE_EPOCH):
        course.readings = examples.blame(cases + late, course.score)
    if epoch < 2:
        hard = chance.sample(course.suspects[:FIRST_SUSPECTS], examples.HARD_PER_EPOCH)
    else:
        count = SUSPECTS if epoch >= FIRST_LATE_EPOCH else FIRST_SUSPECTS
        suspects = chance.sample(course.suspects, count)
        hard = examples.hardest(suspects, course.score, examples.HARD_PER_EPOCH, chance)
    encode = course.vocabulary.encode
    batch = [
        encoder.Example(encode(line.text, line.layer), False)
        for line in examples.real_sample(real, hard, chance)
    ] + [
        encoder.Example(encode(line.text, line.layer), case.poison, case.family)
        for case, line in examples.varied(cases + late * 2, course.readings, real, chance)
    ]
    start, end = PACES[epoch]

    def pace(done: float) -> float:
        return min(start + (end - start) * done, (epoch + done) / WARM_UP)

    encoder.fit_epoch(course.model, course.optimiser, batch, pace, chance)
    course.epochs_done += 1
