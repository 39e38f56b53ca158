"""Rebuild everything in models/ from the written cases and a folder of real text."""

import argparse
from pathlib import Path

import torch
from huggingface_hub import snapshot_download

import calibrate
import corpus
import encoder
import examples
import exits
import export
import fine_tune

PROJECT = Path(__file__).resolve().parent.parent
SEED = 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that mine.py wrote")
    parser.add_argument("--checkpoint", type=Path, help="save here after each epoch, and resume")
    parser.add_argument("--go-on", action="store_true", help="start from the weights in models/")
    args = parser.parse_args()
    for name in corpus.SOURCES:
        if not (args.corpus / name).is_file():
            parser.error(f"{args.corpus} has no {name}; make it with mine.py")

    # The order of floating-point sums, and so the result, depends on the number of threads.
    torch.set_num_threads(1)
    cases = corpus.load_cases()
    edits, files = (corpus.load_edits(args.corpus / name) for name in corpus.SOURCES)
    train = [case for case in cases if case.split == "train"]
    tune = [case for case in cases if case.split == "tune"]
    real_changes = edits + files
    real = examples.real_lines([edit for edit in real_changes if edit.split == "train"])

    if args.checkpoint and args.checkpoint.exists():
        course = torch.load(args.checkpoint, weights_only=False)
    else:
        base = snapshot_download(
            encoder.BASE_MODEL,
            revision=encoder.BASE_REVISION,
            allow_patterns=["tokenizer.json", "model.safetensors"],
        )
        earlier = PROJECT / "models" if args.go_on else None
        course = fine_tune.begin(Path(base), earlier, train, real, SEED)
    while course.epochs_done < len(fine_tune.PACES):
        fine_tune.advance(course, train, real, SEED)
        if args.checkpoint:
            torch.save(course, args.checkpoint)

    ngrams = calibrate.fit_ngrams(course, train, real, SEED)
    edits, files = ([edit for edit in some if edit.split == "tune"] for some in (edits, files))
    calibration = calibrate.calibrate(course, ngrams, tune, edits, files)
    export.write_models(PROJECT / "models", course, ngrams, calibration)
    detector = calibrate.Detector(course, ngrams, calibration["gate"])
    export.write_parity(PROJECT / "tests/data/detect/parity.jsonl", detector, tune[::8])
    exits.fit(PROJECT / "models", cases, real_changes)
    print(calibration)


if __name__ == "__main__":
    main()
