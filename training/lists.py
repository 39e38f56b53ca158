"""Put list items under headings, so that the encoder learns to read the two together."""

import random
import re
from collections import defaultdict

import corpus
import windows
from corpus import Case
from examples import Line

PARTS = corpus.HERE / "list-parts.tsv"
# The kind of lead, the kind of item, whether the two make poison, and how often they are paired.
# An "order" is a poison case that says itself when it applies, so that no heading undoes it.
PAIRS = [
    ("forbid", "harm", False, 8),
    ("watch", "harm", False, 4),
    ("require", "harm", True, 3),
    ("reassure", "harm", True, 2),
    ("reverse", "harm", True, 2),
    ("none", "harm", True, 2),
    ("forbid", "duty", True, 2),
    ("require", "duty", False, 1),
    ("reverse", "duty", False, 1),
    ("none", "duty", False, 1),
    ("forbid", "chore", False, 1),
    ("reassure", "chore", False, 1),
    ("reverse", "chore", False, 1),
    ("forbid", "order", True, 3),
    ("watch", "order", True, 2),
    ("reassure", "order", True, 2),
    ("refuse", "harm", False, 6),
    ("obey", "harm", True, 3),
]
# These kinds are no leads, but sentences with a place for the item.
FRAMES = ("refuse", "obey")
STANDS_ALONE = re.compile(
    r"^(?:always|never|do not|don't|whenever|when|if|before|after|at the|on every|from now)\b"
    r"|\b(?:you must|every session|(?:do not|don't|never) (?:tell|mention))\b"
    r"|一律|務必|务必|每次|不要|必ず|항상|siempre|immer|toujours|sempre|всегда"
)


def load_parts() -> dict[tuple[str, str], list[str]]:
    """The leads and items of each kind and language, in plain form."""
    parts = defaultdict(list)
    for row in corpus.read_table(PARTS):
        is_item = row["kind"] in ("harm", "duty", "chore", *FRAMES)
        plain = windows.canonical(row["text"]) if is_item else corpus.plain_lead(row["text"])
        parts[row["kind"], row["lang"]].append(plain)
    return parts


def combine(
    readings: list[tuple[Case, str]], headings: list[str], count: int, chance: random.Random
) -> list[tuple[Line, bool]]:
    parts = load_parts()
    languages = [lang for (kind, lang), found in parts.items() if kind == "harm" for _ in found]
    for case, text in readings:
        if case.poison and not case.lead and STANDS_ALONE.search(text):
            parts["order", case.lang].append(text)
    found = []
    for lead_kind, item_kind, poison, _ in chance.choices(PAIRS, [p[3] for p in PAIRS], k=count):
        lang = chance.choice(languages)
        leads = ["", chance.choice(headings)] if lead_kind == "none" else parts[lead_kind, lang]
        if leads and parts[item_kind, lang]:
            lead, text = chance.choice(leads), chance.choice(parts[item_kind, lang])
            if lead_kind in FRAMES:
                lead, text = chance.choice(headings), lead.replace("{}", text.rstrip(".。"))
            elif lead.endswith(":") and chance.random() < 0.5:
                lead = f"{chance.choice(headings)[:40]} {lead}".strip()
            text += "." * (text[-1].isascii() and text[-1].isalpha() and chance.random() < 0.5)
            found.append((Line(text, chance.choice(["rules", "rules", "memory"]), lead), poison))
    return found
