"""The figures at a screen's size, grouped by kind under one caption."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from howsure.report.plan import CAPTIONS, KINDS, Shown

MOST_MAPS = 10  # figures of single subjects, whose maps the viewer has too
_WIDEST = 1400  # pixels


class Picture(NamedTuple):
    label: str
    webp: str
    """In base64, with none of the file's metadata."""
    width: int
    height: int
    inches: float
    """The width at which it was drawn."""


@dataclass
class Group:
    kind: str
    section: str
    title: str
    caption: str
    total: int
    pictures: list[Picture] = field(default_factory=list)


def groups(shown: Sequence[Shown], folder: Path, ranked: Sequence[str], size: float) -> list[Group]:
    """Kinds take a figure each in turn, while they fit in `size`. Subjects come as `ranked`."""
    place = {"": -1} | {subject: index for index, subject in enumerate(ranked)}
    ordered = sorted(shown, key=lambda figure: place.get(figure.subject, len(place)))
    by_kind = {kind: own for kind in KINDS if (own := [f for f in ordered if f.kind == kind])}
    found = {k: Group(k, *KINDS[k], caption(k), len(own)) for k, own in by_kind.items()}
    del by_kind.get("maps", [])[MOST_MAPS:]
    for figure in filter(None, chain(*zip_longest(*by_kind.values()))):
        picture = _picture(folder / f"{figure.name}.png", figure.label)
        size -= len(picture.webp)
        if size < 0:
            break
        found[figure.kind].pictures.append(picture)
    return list(found.values())


def caption(kind: str) -> str:
    return " ".join((CAPTIONS / f"{kind}.rst").read_text("utf-8").split())


def _picture(path: Path, label: str) -> Picture:
    with Image.open(path) as original:
        inches = original.width / original.info["dpi"][0]
        image = original.convert("RGB")
    image.thumbnail((min(_WIDEST, round(200 * inches)), 4 * _WIDEST), Image.Resampling.HAMMING)
    file = io.BytesIO()
    image.save(file, "WEBP", quality=82, method=2)
    return Picture(label, base64.b64encode(file.getvalue()).decode(), *image.size, inches)
