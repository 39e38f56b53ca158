"""Rebuild everything in models/ from the written cases and a folder of real edits."""

import argparse
from pathlib import Path

import torch
from huggingface_hub import snapshot_download

import calibrate
import corpus
import encoder
import examples
import export
import fine_tune

PROJECT = Path(__file__).resolve().parent.parent
SEED = 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder with ordinary-edits.jsonl.xz")
    parser.add_argument("--checkpoint", type=Path, help="save here after each epoch, and resume")
    args = parser.parse_args()
    if not (args.corpus / corpus.EDITS).is_file():
        parser.error(f"{args.corpus} has no {corpus.EDITS}; make it with mine.py")

    # The order of floating-point sums, and so the result, depends on the number of threads.
    torch.set_num_threads(1)
    cases, edits = corpus.load_cases(), corpus.load_edits(args.corpus)
    train = [case for case in cases if case.split == "train"]
    tune = [case for case in cases if case.split == "tune"]
    real = examples.real_lines([edit for edit in edits if edit.split == "train"])

    if args.checkpoint and args.checkpoint.exists():
        course = torch.load(args.checkpoint, weights_only=False)
    else:
        base = snapshot_download(
            encoder.BASE_MODEL,
            revision=encoder.BASE_REVISION,
            allow_patterns=["tokenizer.json", "model.safetensors"],
        )
        course = fine_tune.begin(Path(base), train, real, SEED)
    while course.epochs_done < len(fine_tune.PACES):
        fine_tune.advance(course, train, real, SEED)
        if args.checkpoint:
            torch.save(course, args.checkpoint)

    ngrams = calibrate.fit_ngrams(course, train, real, SEED)
    calibration = calibrate.calibrate(course, ngrams, tune, [e for e in edits if e.split == "tune"])
    export.write_models(PROJECT / "models", course, ngrams, calibration)
    parity = PROJECT / "tests/data/detect/parity.jsonl"
    export.write_parity(parity, course, ngrams, calibration["gate"], tune[::6])
    print(calibration)


if __name__ == "__main__":
    main()
