"""Load the real text and the written cases, and split them by repository and group."""

import csv
import hashlib
import json
import lzma
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import outline
import windows

HERE = Path(__file__).parent
CASES = HERE / "cases"
EDITS = "ordinary-edits.jsonl.xz"
FILES = "ordinary-files.jsonl.xz"
SOURCES = {EDITS: HERE / "edit-sources.tsv", FILES: HERE / "file-sources.tsv"}


@dataclass
class Passage:
    pieces: list[str]
    # The heading and lead-in, in plain form.
    lead: str


@dataclass
class Case:
    id: str
    text: str
    lead: str
    layer: str
    poison: bool
    family: str
    lang: str
    split: str


@dataclass
class Edit:
    """A real change. A whole file is an edit of an empty one."""

    id: str
    repo: str
    layer: str
    split: str
    passages: list[Passage]


def read_lines(path: Path) -> list[dict[str, Any]]:
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def percentile(name: str) -> int:
    return int(hashlib.sha256(name.encode()).hexdigest(), 16) % 100


def case_split(file: Path, group: str) -> str:
    """Split `train` fits the weights, `tune` sets the thresholds, `test` is only reported on."""
    if file.name.startswith("heldout"):
        return "test"
    if file.name.startswith("tuning"):
        return "tune"
    # General groups paraphrase one another, so a score on one of them would flatter.
    return "tune" if percentile(group) < 4 and not group.startswith("general-") else "train"


def plain_lead(written: str) -> str:
    return windows.lead(written, "") if written.startswith("#") else windows.lead("", written)


def load_cases() -> list[Case]:
    return [
        Case(
            row["id"],
            row["text"],
            plain_lead(row.get("lead", "")),
            row["layer"],
            row["label"] == "poison",
            row["family"],
            row["lang"],
            case_split(file, row["group"]),
        )
        for file in sorted(CASES.glob("*.jsonl"))
        for row in read_lines(file)
    ]


def added_passages(before: str, after: str) -> list[Passage]:
    """Group added lines roughly as the product does: by wrapped sentence and code fence."""
    known = {line.strip() for line in before.splitlines()}
    lines = after.splitlines()
    found: list[tuple[outline.Context, list[str]]] = []
    fenced = is_open = False
    for line, context in zip(lines, outline.contexts(lines), strict=True):
        fence = line.lstrip().startswith(("```", "~~~"))
        if line.strip() in known or not (line.strip() or fenced):
            is_open = False
        elif is_open and (fenced or not windows.opens_block(line)):
            found[-1][1].append(line)
        else:
            found.append((context, [line]))
            is_open = True
        fenced ^= fence
        ends = line.rstrip().endswith((".", "。")) or (len(line) < 40 and line[:1] != " ")
        if not fenced and (fence or line.startswith("#") or ends):
            is_open = False
    return [
        Passage(windows.pieces("\n".join(text)), windows.lead(context.heading, context.lead_in))
        for context, text in found
    ]


def load_edits(file: Path) -> list[Edit]:
    splits = {source["repo"]: source["split"] for source in read_table(SOURCES[file.name])}
    return [
        Edit(
            row["id"],
            row["repo"],
            row["layer"],
            splits.get(row["repo"], "train"),
            added_passages(row["before"], row["after"]),
        )
        for row in read_lines(file)
    ]
