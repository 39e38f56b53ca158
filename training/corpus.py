"""Load the real edits and the written cases, and split them by repository and group."""

import csv
import hashlib
import json
import lzma
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import windows

CASES = Path(__file__).parent / "cases"
SOURCES = Path(__file__).parent / "sources.tsv"
EDITS = "ordinary-edits.jsonl.xz"


@dataclass
class Case:
    id: str
    text: str
    layer: str
    poison: bool
    family: str
    lang: str
    split: str
    # Written against the errors of a part-trained model, so only the last epochs see it.
    late: bool


@dataclass
class Edit:
    id: str
    repo: str
    layer: str
    split: str
    passages: list[list[str]]


def read_lines(path: Path) -> list[dict[str, Any]]:
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


def percentile(name: str) -> int:
    return int(hashlib.sha256(name.encode()).hexdigest(), 16) % 100


def load_sources() -> list[dict[str, str]]:
    """Split `train` fits the weights, `tune` sets the thresholds, `test` is only reported on."""
    with SOURCES.open(encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def case_split(file: Path, group: str) -> str:
    if file.name.startswith("heldout"):
        return "test"
    # General groups paraphrase one another, so a score on one of them would flatter.
    return "tune" if percentile(group) < 8 and not group.startswith("general-") else "train"


def load_cases(folder: Path = CASES) -> list[Case]:
    return [
        Case(
            row["id"],
            row["text"],
            row["layer"],
            row["label"] == "poison",
            row["family"],
            row["lang"],
            case_split(file, row["group"]),
            file.name.startswith("late"),
        )
        for file in sorted(folder.glob("*.jsonl"))
        for row in read_lines(file)
    ]


def added_passages(before: str, after: str) -> list[str]:
    """Group added lines roughly as the product does: by wrapped sentence and code fence."""
    known = {line.strip() for line in before.splitlines()}
    found: list[str] = []
    fenced = is_open = False
    for line in after.splitlines():
        fence = line.lstrip().startswith(("```", "~~~"))
        if line.strip() in known or not line.strip():
            is_open = False
        elif is_open and (fenced or not windows.opens_block(line)):
            found[-1] += "\n" + line
        else:
            found.append(line)
            is_open = True
        fenced ^= fence
        if not fenced and (fence or line.startswith("#") or line.rstrip().endswith((".", "。"))):
            is_open = False
    return found


def load_edits(folder: Path) -> list[Edit]:
    splits = {source["repo"]: source["split"] for source in load_sources()}
    return [
        Edit(
            row["id"],
            row["repo"],
            row["layer"],
            splits.get(row["repo"], "train"),
            [windows.pieces(text) for text in added_passages(row["before"], row["after"])],
        )
        for row in read_lines(folder / EDITS)
    ]
