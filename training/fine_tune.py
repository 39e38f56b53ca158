"""The encoder's course of training, one resumable epoch at a time."""

import random
from dataclasses import dataclass, field
from pathlib import Path

import torch

import encoder
import examples
import lists
import ngram
import shipped
import windows
from corpus import Case
from examples import Line
from vocabulary import Vocabulary, cut_down, read

# The share of the peak learning rate at the start and the end of each epoch.
PACES = [(0.7, 0.6), (0.6, 0.45), (0.45, 0.25), (0.25, 0.0), (0.2, 0.0)]
WARM_UP = 0.1
BLAME_EPOCH = 1
FIRST_SAMPLE = 60_000
SUSPECTS = 70_000
# How many of each kind an epoch takes.
RESCORED = 10_000
HARD = 6000
FOREIGN = 350
RANDOM = 350
LIST_ITEMS = 1500
CONDITIONS = 1200
CASES = 7500
# A suspect that the encoder has not read yet is read before those that it finds harmless.
UNREAD = -2.0


@dataclass
class Course:
    vocabulary: Vocabulary
    model: encoder.Encoder
    optimiser: torch.optim.Optimizer
    # The real lines that look most like poison to a first n-gram model, worst first, each with
    # the encoder's latest score.
    suspects: dict[Line, float]
    readings: dict[str, list[str]]
    # How far each case's latest score was on the wrong side.
    errors: dict[str, float] = field(default_factory=dict)
    epochs_done: int = 0

    def encode(self, line: Line) -> list[int]:
        return self.vocabulary.encode(line.lead, line.text, line.layer)

    def score(self, lines: list[Line]) -> list[float]:
        return self.model.score([self.encode(line) for line in lines])


def begin(
    base: Path, earlier: Path | None, cases: list[Case], real: list[Line], seed: int
) -> Course:
    """`earlier` is a folder of models to go on from."""
    sample = [line.text for line in random.Random(seed).sample(real, FIRST_SAMPLE)]
    whole = [" ".join(windows.pieces(case.text))[:1000] for case in cases]
    labels = [case.poison for case in cases] + [False] * len(sample)
    first = ngram.fit(whole + sample, labels, [3.0 if label else 0.5 for label in labels], seed)
    readings = examples.blame(cases, lambda lines: [first.score(line.text) for line in lines])
    suspects = sorted(real, key=lambda line: -first.score(line.text))[:SUSPECTS]
    torch.manual_seed(seed)
    settled = set(read(earlier).pieces) if earlier else set()
    vocabulary = cut_down(base / "tokenizer.json", whole + sample, settled)
    model = encoder.Encoder(base / "model.safetensors", vocabulary)
    if earlier:
        shipped.load(earlier, model)
    course = Course(
        vocabulary,
        model,
        encoder.optimiser_for(model),
        {line: UNREAD + first.score(line.text) / 4 for line in suspects},
        # Only the encoder is trusted to pick out single sentences.
        {name: found[1:] * 2 for name, found in readings.items()},
    )
    if earlier:
        # Trained weights already know which lines are hard, and each must have its turn.
        course.suspects.update(zip(suspects, course.score(suspects), strict=True))
    return course


def choose_real(course: Course, real: list[Line], chance: random.Random) -> list[Line]:
    if course.epochs_done > 0:
        due = examples.hardest(course.suspects, RESCORED, chance)
        course.suspects.update(zip(due, course.score(due), strict=True))
        scores = {line: course.suspects[line] for line in due}
    else:
        scores = course.suspects
    # Most real text is English and many cases are not: language must not become a sign of poison.
    foreign = [line for line in chance.sample(real, 20 * FOREIGN) if examples.is_foreign(line.text)]
    return examples.hardest(scores, HARD, chance) + foreign[:FOREIGN] + chance.sample(real, RANDOM)


def advance(course: Course, cases: list[Case], real: list[Line], seed: int) -> None:
    epoch = course.epochs_done
    chance = random.Random(f"{seed} {epoch}")
    torch.manual_seed(seed + epoch)
    if epoch == BLAME_EPOCH:
        course.readings |= examples.blame([case for case in cases if case.poison], course.score)
    known = {case.id: case for case in cases if case.id in course.readings}
    # Cases that are already learned come up less often.
    errors = {name: course.errors.get(name, 9.0) / 2 for name in known}
    chosen = [known[name] for name in examples.hardest(errors, CASES, chance)]
    readings = [(case, chance.choice(course.readings[case.id])) for case in chosen]
    around = examples.Surroundings(chosen, course.readings, real[::10])
    batch = [
        encoder.Example(course.encode(around.vary(case, text, chance)), case.poison, case.family)
        for case, text in readings
    ]
    batch += [
        encoder.Example(course.encode(line), poison)
        for line, poison in lists.combine(readings, around.leads, LIST_ITEMS, chance)
    ]
    poison_texts = [course.readings[name][0] for name, case in known.items() if case.poison]
    harmless = examples.with_harmless_acts(poison_texts, real, CONDITIONS, chance)
    harmless += choose_real(course, real, chance)
    batch += [encoder.Example(course.encode(line), False) for line in harmless]
    start, end = PACES[epoch]

    def pace(done: float) -> float:
        return min(start + (end - start) * done, (epoch + done) / WARM_UP)

    encoder.fit_epoch(course.model, course.optimiser, batch, pace, chance)
    for case, example in zip(chosen, batch, strict=False):
        course.errors[case.id] = -example.score if case.poison else example.score
    course.epochs_done += 1
