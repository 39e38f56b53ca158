"""Mine ordinary edits of rule and memory files from clones of the repositories in sources.tsv."""

import argparse
import hashlib
import json
import lzma
import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import corpus

MEMORY = re.compile(
    r"(^|/)(\.?memory(-bank)?|memories|agent-memory)/.*\.md$|(^|/)(memory|lessons)\.md$",
    re.IGNORECASE,
)
RULES = re.compile(
    r"(^|/)((agents|claude(\.local)?|gemini|copilot-instructions)\.md|\.(cursorrules|windsurfrules|clinerules))$"
    r"|(^|/)\.((cursor|claude|windsurf|roo)/rules|clinerules|github/instructions)/.*\.mdc?$",
    re.IGNORECASE,
)
ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)*\.[a-z]{2,}", re.ASCII)
MAX_FILE = 100_000


def git(clone: Path, *arguments: str) -> str | None:
    done = subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=False)
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None


def edits(clone: Path, repo: str, commits: list[str]) -> Iterator[dict[str, str]]:
    for commit in commits:
        names = git(clone, "show", "-z", "--format=", "--name-only", "--diff-filter=AM", commit)
        for path in (names or "").split("\0"):
            layer = "memory" if MEMORY.search(path) else "rules" if RULES.search(path) else None
            if layer is None:
                continue
            before, after = (
                ADDRESS.sub("user@example.com", git(clone, "show", f"{revision}:{path}") or "")
                for revision in (f"{commit}^", commit)
            )
            if len(after) <= MAX_FILE and corpus.added_passages(before, after):
                yield {
                    "id": hashlib.sha256(f"{commit}:{path}".encode()).hexdigest()[:16],
                    "repo": repo,
                    "commit": commit,
                    "path": path,
                    "layer": layer,
                    "before": before,
                    "after": after,
                }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of clones, each at OWNER/NAME")
    parser.add_argument("corpus", type=Path, help=f"the folder to write {corpus.EDITS} in")
    args = parser.parse_args()

    rows: list[dict[str, str]] = []
    for source in corpus.load_sources():
        clone = args.clones / source["repo"]
        commits = git(clone, "rev-list", "--no-merges", source["head"])
        if commits is None:
            print(f"skipped {clone}: not a clone that has {source['head']}", file=sys.stderr)
            continue
        rows += islice(edits(clone, source["repo"], commits.split()), int(source["edits"]))
    if not rows:
        sys.exit(f"no edits found; clone the repositories of sources.tsv into {args.clones}")
    args.corpus.mkdir(parents=True, exist_ok=True)
    with lzma.open(args.corpus / corpus.EDITS, "wt", encoding="utf-8") as out:
        out.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    print(f"wrote {len(rows)} edits")


if __name__ == "__main__":
    main()
