"""Find the heading and the lead-in that each line stands under.

The twin of src/text/outline.rs.
"""

import re
from dataclasses import dataclass

ITEM = re.compile(r"[-*+]\s|[0-9]{1,3}(?:[.)]\s|、)|[•・|>]|```|~~~")
HEADING = re.compile(r"#{1,6}\s")
UNDERLINE = re.compile(r"={3,}$|-{3,}$")
FENCE = re.compile(r"(`{3,}|~{3,})[^`]*$")
LABEL = re.compile(r"\*\*[^*]+\*\*$|<[A-Za-z_-]+>$")
TABLE_RULE = re.compile(r"\|[-|: ]*---[-|: ]*$")
ANNOUNCING = ("following", "of these", "以下", "下列")


@dataclass(frozen=True)
class Context:
    heading: str = ""
    lead_in: str = ""


def introduces(line: str, is_item: bool) -> bool:
    """Whether the lines below `line` complete what it says."""
    bare = line.partition(" ")[2] if is_item else line
    return (
        line.rstrip("*_").endswith((":", "："))
        or bool(LABEL.match(bare))
        or (not is_item and any(words in line for words in ANNOUNCING))
    )


def body_start(lines: list[str]) -> int:
    """The first line after the front matter."""
    markers = [at for at, line in enumerate(lines) if line.rstrip() == "---"]
    return markers[1] + 1 if len(markers) > 1 and markers[0] == 0 else 0


def is_heading(lines: list[str], at: int) -> bool:
    line = lines[at].strip()
    is_alone = at + 1 < len(lines) and (at == 0 or not lines[at - 1].strip())
    is_underlined = is_alone and UNDERLINE.match(lines[at + 1].strip()) and not ITEM.match(line)
    return bool(HEADING.match(line) or is_underlined)


def contexts(lines: list[str]) -> list[Context]:
    found: list[Context] = []
    heading = fence = previous = ""
    # Each lead-in that is still open: its indent, whether it is a list item, and its text.
    open_leads: list[tuple[int, bool, str]] = []
    is_first = is_in_comment = False
    body = body_start(lines)
    for at, written in enumerate(lines):
        line = written.strip()
        if fence or not line:
            found.append(found[-1] if fence else Context())
            if fence and line.startswith(fence) and not line.strip(fence[0]):
                fence = ""
            continue
        if at >= body and not is_in_comment and is_heading(lines, at):
            found.append(Context())
            heading, open_leads = line, []
            continue
        indent, is_item = len(written) - len(written.lstrip()), bool(ITEM.match(line))
        while open_leads:
            lead_indent, is_lead_item, _ = open_leads[-1]
            is_level = indent == lead_indent and not is_lead_item and (is_item or is_first)
            if indent > lead_indent or is_level:
                break
            open_leads.pop()
            is_first = False
        found.append(Context(heading, open_leads[-1][2] if open_leads else ""))
        opening = FENCE.match(line)
        fence = opening.group(1) if opening else ""
        is_first = not fence and introduces(line, is_item)
        if is_first:
            while open_leads and open_leads[-1][0] == indent and not is_item:
                open_leads.pop()
            open_leads.append((indent, is_item, line))
        elif TABLE_RULE.match(line):
            open_leads.append((indent, False, previous))
        is_in_comment = (is_in_comment or line.startswith("<!--")) and "-->" not in line
        previous = line
    return found
