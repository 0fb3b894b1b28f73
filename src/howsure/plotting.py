"""The look that all figures share, and saving them."""

from collections.abc import Iterable
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from howsure.files import StrPath, atomic

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
)
GREY = "#666666"
SYNTHETIC = "Demo on synthetic data, not patients"
PAGE_WIDTH = 7.2  # inches: two journal columns

# Decorates a function that draws or saves.
styled = mpl.rc_context(
    {
        "font.size": 8,
        "axes.titlesize": 8,
        "figure.titlesize": 10,
        "xtick.labelsize": 7,
        "ytick.labelsize": 7,
        "legend.fontsize": 7,
        "legend.frameon": False,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "figure.constrained_layout.use": True,
        "pdf.fonttype": 42,  # journals refuse Type 3 fonts
        "savefig.dpi": 300,
        "text.parse_math": False,  # a $ in a user's name stays a $
    }
)


@styled
def save_figure(figure: Figure, paths: Iterable[StrPath], *, synthetic: bool) -> None:
    """Save a figure under each path, as its suffix says. One of synthetic data says so."""
    if synthetic:
        figure.supxlabel(SYNTHETIC, color=VERMILION, fontsize=8)
    for path in paths:
        kind = Path(path).suffix[1:]
        about = {"Subject" if kind == "pdf" else "Description": SYNTHETIC} if synthetic else {}
        with atomic(path) as partial:
            figure.savefig(partial, format=kind, metadata=about)
        figure.set_layout_engine("none")  # the layout is slow, and stands for the next format
