"""A clause as plain sentences: without case, accents or punctuation, and with every number in figures."""

import functools
import re
from contextlib import suppress

from ..deadlines.periods import NUMBER_WORD, NUMBER_WORDS, read_count
from ..text import Unreadable, fold

# "on" is ten in Turkish, but not in "on five days' notice".
WORD = rf"(?!on\b(?! (?:\(10\)|bir|iki|uc|dort|bes|alti|yedi|sekiz|dokuz|gun|is |hafta|ay|yil)))(?:{NUMBER_WORD})"
SPELLED = re.compile(rf"\b{WORD}(?:(?: |(?<=hundred) and )?{WORD}){{0,4}}\b")
TWICE = re.compile(r"\b(\d{1,5}) ?\( ?(\d{1,5}) ?\)")
RANGE = re.compile(r"\b(less than \d{1,5})( \w{1,4} (?:not? )?more than \d{1,5} )((?:business )?\w{1,9})")
# These three look behind only once they have found their mark, which is quicker than at every letter.
DASH = re.compile(r"[-‐‑–](?:(?<!\d.)|(?!\d))")  # but not between figures
FULL_STOP = re.compile(r";|\.(?<!\bno\.)(?<!\binc\.)(?<!\bltd\.)(?!\w)")
SHORT_MONTH = re.compile(r"(jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)(?<=\b...)t?\b\.?(?= \d)")
IDIOMS = {
    re.compile(r"\bhalf (?:a )?year|\byarim yil"): "6 month",
    re.compile(r"\b(\d{1,3})(?:s?er|s?ar)\b"): r"ardisik \1",  # 2'şer: two at a time
    re.compile(r"\b(bir|iki|uc|bes|alti)(?:s?er|s?ar)\b"): r"ardisik \1",
}


def sentences_of(clause: str) -> list[str]:
    text = DASH.sub(" ", fold(clause)).replace("'", "").replace("’", "")
    return [*map(_plain, FULL_STOP.split(SHORT_MONTH.sub(r"\1", text)))]


@functools.lru_cache(maxsize=256)  # clauses that differ still share most of their sentences
def _plain(text: str) -> str:
    for idiom, plain in IDIOMS.items():
        text = idiom.sub(plain, text)
    text = SPELLED.sub(_figures, " ".join(text.split()))
    # Of "sixty (90) days" the longer counts, since it gives the earlier deadline.
    text = TWICE.sub(lambda both: str(max(int(both[1]), int(both[2]))), text)
    text = RANGE.sub(r"\1 \3\2\3", text)  # not less than 60 nor more than 90 days
    return " ".join(re.findall(r"\w+(?:[.,/-]\d+)*", text))


def _figures(spelled: re.Match[str]) -> str:
    with suppress(Unreadable):
        return str(read_count(spelled[0]))
    return " ".join(str(NUMBER_WORDS.get(word, word)) for word in spelled[0].split())  # two five-year terms
