"""The manual's pages, and the examples in them."""

import re
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("config/*.md")])
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def examples(page, language):
    found = FENCE.findall((ROOT / page).read_text())
    return [dedent(text) for kind, text in found if kind == language]


def example(page, language, holding=""):
    (only,) = (text for text in examples(page, language) if holding in text)
    return only
