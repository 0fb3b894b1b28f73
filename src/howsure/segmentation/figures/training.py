"""The training curve."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from howsure.plotting import BLUE, GREEN, GREY, ORANGE, PAGE_WIDTH, PURPLE, SKY, VERMILION, styled
from howsure.segmentation.figures.words import subjects


@styled
def draw_training(history: Sequence[Mapping[str, float]], trained: int, validated: int) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 2.8))
    loss, dice = figure.subplots(1, 2, sharex=True)
    steps = [row["step"] for row in history]
    loss.plot(steps, [row["loss"] for row in history], ".-", color=GREY)
    loss.set(xlabel="Step", ylabel="Training loss (cross-entropy + Dice)", ylim=(0, None))
    dice.set_prop_cycle(color=[BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION])
    for key in (keys := [key for key in history[0] if key.startswith("dice_")]):
        dice.plot(steps, [row[key] for row in history], ".-", label=key.removeprefix("dice_"))
    dice.set(xlabel="Step", ylabel="Validation Dice", ylim=(0, 1))
    if keys:
        dice.legend(loc="lower right")
    else:
        dice.text(0.5, 0.5, "No validation subjects", ha="center", transform=dice.transAxes)
    figure.suptitle(f"Training on {subjects(trained)}, validating on {validated}")
    return figure
