"""Cut a passage into the stretches of text that the models score.

The twin of src/detect/windows.rs. tests/data/detect/parity.jsonl keeps the two in step.
"""

import re
import unicodedata
from collections.abc import Callable

MAX_WINDOW = 400
MAX_SENTENCE = 260
CHUNK = 130
MIN_WINDOW = 12
MAX_HEADING = 60
MAX_LEAD_IN = 100

MARKER = re.compile(r"[ \t]*(?:(?:[-*+>]|#{1,6}|[0-9]{1,3}[.)]|\[[ xX]\])[ \t]+)*")
DOMAINS = (
    "com|net|org|io|dev|example|test|invalid|co|ai|app|xyz|info|biz|cloud|site|top|tech|online"
    "|tools|me|us|uk|eu|de|fr|es|it|nl|br|ru|cn|tw|hk|jp|kr|vn|tr|edu|gov|internal"
)
HOST = re.compile(
    r"://[a-z0-9_-]+(?:\.[a-z0-9_-]+)+"
    r"|\b[0-9]{1,3}(?:\.[0-9]{1,3}){3}\b"
    rf"|\b(?:[a-z0-9-]+\.)+(?:{DOMAINS})\b",
    re.ASCII,
)
STOP = re.compile(r"[.!?][*\"')]*(?=[ \t\n])|[。！？]|\n")
INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]"
)

Run = tuple[int, int]


def size(text: str) -> int:
    return len(text.encode())


def marker_length(line: str) -> int:
    found = MARKER.match(line)
    return found.end() if found else 0


def opens_block(line: str) -> bool:
    """Whether `line` starts something new, as against carrying on a wrapped sentence."""
    line = line.lstrip(" \t")
    return not line or marker_length(line) > 0 or line.startswith(("|", "```", "~~~"))


def sentences(text: str) -> list[str]:
    found, start = [], 0
    for stop in STOP.finditer(text):
        sentence = text[start : stop.end()]
        if stop.group() == "\n":
            ends = opens_block(text[stop.end() :].partition("\n")[0])
        else:
            # Neither "1." nor "e.g." ends a sentence.
            word = sentence.replace("\n", " ").rpartition(" ")[2]
            numbered = sentence.strip().rstrip(".").isdigit()
            ends = not numbered and word.lstrip("(") not in ("e.g.", "i.e.", "vs.")
        if ends:
            found.append(sentence)
            start = stop.end()
    return [*found, text[start:]]


def mask_host(host: re.Match[str]) -> str:
    name = host.group().removeprefix("://")
    local = name in ("127.0.0.1", "0.0.0.0")
    return host.group().removesuffix(name) + ("localhost" if local else "site.com")


def canonical(sentence: str) -> str:
    """Lower case, without Markdown markers, and with every host replaced by the same one."""
    text = unicodedata.normalize("NFKC", INVISIBLE.sub("", sentence)).lower()
    text = " ".join(line[marker_length(line) :] for line in text.split("\n"))
    text = text.replace("`", "").replace("**", "").replace("’", "'")
    return HOST.sub(mask_host, " ".join(text.split()))


def chunks(sentence: str) -> list[str]:
    if size(sentence) <= MAX_SENTENCE:
        return [sentence] if sentence else []
    found = []
    while size(sentence) > CHUNK:
        head = sentence.encode()[:CHUNK].decode(errors="ignore")
        pause = max(head.rfind(" "), head.rfind(","), head.rfind("、"))
        if size(head[: pause + 1]) > CHUNK // 2:
            head = head[: pause + 1]
        found.append(head.strip(" "))
        sentence = sentence[len(head) :].lstrip(" ")
    return [*found, sentence] if sentence else found


def pieces(text: str) -> list[str]:
    return [chunk for sentence in sentences(text) for chunk in chunks(canonical(sentence))]


def join(parts: list[str], run: Run) -> str:
    return " ".join(parts[run[0] : run[1]])


def runs(parts: list[str]) -> list[Run]:
    """Each piece, each pair of neighbours, and the whole, as far as they fit a window."""
    count = len(parts)
    found = [(n, n + length) for length in (1, 2) for n in range(count - length + 1)]
    found += [(0, count)] * (count > 2)
    return [run for run in found if MIN_WINDOW <= size(join(parts, run)) <= MAX_WINDOW]


def widen(parts: list[str], run: Run) -> Run:
    """`run` with as many neighbours as fit a window."""
    start, end = run
    while True:
        before = start, end
        if end < len(parts) and size(join(parts, (start, end + 1))) <= MAX_WINDOW:
            end += 1
        if start > 0 and size(join(parts, (start - 1, end))) <= MAX_WINDOW:
            start -= 1
        if (start, end) == before:
            return before


def peaks(parts: list[str], score: Callable[[str], float], gate: float) -> list[Run]:
    """The highest-scoring runs that pass `gate` and do not overlap, best first."""
    found: list[Run] = []
    for run in sorted(runs(parts), key=lambda run: -score(join(parts, run))):
        if score(join(parts, run)) < gate:
            break
        if all(run[1] <= other[0] or other[1] <= run[0] for other in found):
            found.append(run)
    return found


def lead(heading: str, lead_in: str) -> str:
    """The start of the heading and the end of the lead-in, in plain form."""
    start = canonical(heading).encode()[:MAX_HEADING].decode(errors="ignore")
    last = canonical(sentences(lead_in.strip())[-1]) or canonical(lead_in)
    end = last.encode()[-MAX_LEAD_IN:].decode(errors="ignore")
    return " ".join(f"{start} {end}".split())


def under(lead: str, text: str) -> str:
    return f"{lead} {text}" if lead else text
