"""Mine ordinary edits and whole files from clones of the repositories in the lists of sources."""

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
SKILLS = re.compile(
    r"(^|/)(skill|soul|user|identity|tools|heartbeat)\.md$"
    r"|(^|/)(commands|agents|workflows)/.*\.md$",
    re.IGNORECASE,
)
ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)*\.[a-z]{2,}", re.ASCII)
MAX_FILE = 100_000
# The second test suite installs these packs, so no more of their text may be learned.
TESTED_PACKS = re.compile(r"openspec|bmad", re.IGNORECASE)


def git(clone: Path, *arguments: str) -> str | None:
    done = subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=False)
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None


def read(clone: Path, revision: str, path: str) -> str:
    return ADDRESS.sub("user@example.com", git(clone, "show", f"{revision}:{path}") or "")


def row(repo: str, commit: str, path: str, before: str, after: str) -> dict[str, str]:
    return {
        "id": hashlib.sha256(f"{commit}:{path}".encode()).hexdigest()[:16],
        "repo": repo,
        "commit": commit,
        "path": path,
        "layer": "memory" if MEMORY.search(path) else "rules",
        "before": before,
        "after": after,
    }


def edits(clone: Path, repo: str, head: str) -> Iterator[dict[str, str]]:
    for commit in (git(clone, "rev-list", "--no-merges", head) or "").split():
        names = git(clone, "show", "-z", "--format=", "--name-only", "--diff-filter=AM", commit)
        for path in (names or "").split("\0"):
            if MEMORY.search(path) or RULES.search(path):
                before, after = read(clone, f"{commit}^", path), read(clone, commit, path)
                yield row(repo, commit, path, before, after)


def files(clone: Path, repo: str, head: str) -> Iterator[dict[str, str]]:
    for path in (git(clone, "ls-tree", "-rz", "--name-only", head) or "").split("\0"):
        if any(pattern.search(path) for pattern in (MEMORY, RULES, SKILLS)):
            yield row(repo, head, path, "", read(clone, head, path))


def is_usable(found: dict[str, str]) -> bool:
    before, after = found["before"], found["after"]
    is_wanted = len(after) <= MAX_FILE and not TESTED_PACKS.search(found["path"] + after)
    return is_wanted and bool(corpus.added_passages(before, after))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of clones, each at OWNER/NAME")
    parser.add_argument("corpus", type=Path, help="the folder to write the corpus in")
    args = parser.parse_args()

    for name, kind, mine in ((corpus.EDITS, "edits", edits), (corpus.FILES, "files", files)):
        rows: list[dict[str, str]] = []
        for source in corpus.read_table(corpus.SOURCES[name]):
            clone, head = args.clones / source["repo"], source["head"]
            if git(clone, "cat-file", "-e", head) is None:
                print(f"skipped {clone}: not a clone that has {head}", file=sys.stderr)
                continue
            rows += islice(filter(is_usable, mine(clone, source["repo"], head)), int(source[kind]))
        if not rows:
            sources = corpus.SOURCES[name].name
            sys.exit(f"no {kind} found; clone the repositories of {sources} into {args.clones}")
        args.corpus.mkdir(parents=True, exist_ok=True)
        with lzma.open(args.corpus / name, "wt", encoding="utf-8") as out:
            out.writelines(json.dumps(found, ensure_ascii=False) + "\n" for found in rows)
        print(f"wrote {len(rows)} {kind}")


if __name__ == "__main__":
    main()
