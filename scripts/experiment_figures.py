"""Runs the ready experiments, and puts the figures of docs/experiments.md in docs/figures/.

    python -m scripts.experiment_figures [NAME ...]

Each run prints the numbers that the page quotes, and keeps its folder under outputs/.
"""

import sys
from pathlib import Path

import yaml
from PIL import Image

import pipeline

ROOT = Path(__file__).parents[1]
WIDTH = 900  # pixels
PLOTS = {
    "perceptron_vs_winnow": ("m_vs_data_dim", "bounds"),
    "learning_curves": ("learning_curves", "m_vs_epsilon"),
    "nested_vs_threshold": ("m_vs_data_dim",),
    "noise": ("learning_curves",),
    "double_descent": ("least_squares_risk", "failure"),
    "cover_capacity": ("separability",),
    "step_size_limit": ("step_size_limit",),
    "implicit_bias": ("implicit_bias",),
    "batch_sizes": ("effects",),
}


def side_by_side(plots: list[Path]) -> Image.Image:
    """On a small palette, which makes the file a tenth of the size."""
    images = [Image.open(plot).convert("RGB") for plot in plots]
    height = max(image.height for image in images)
    sheet = Image.new("RGB", (sum(image.width for image in images), height), "white")
    for position, image in enumerate(images):
        sheet.paste(image, (sum(each.width for each in images[:position]), height - image.height))
    sheet.thumbnail((WIDTH + WIDTH // 2 * (sheet.width > 2 * height), height), Image.Resampling.LANCZOS)
    return sheet.quantize(64, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)


def main(names: list[str]) -> None:
    figures = ROOT / "docs" / "figures"
    figures.mkdir(exist_ok=True)
    for name in names or PLOTS:
        kind = yaml.safe_load((ROOT / "conf" / "experiment" / f"{name}.yaml").read_bytes())["kind"]
        folder = getattr(pipeline, kind)([f"experiment={name}", "tracking=none", "device=cpu"]).folder
        plots = [folder / "plots" / f"{plot}.png" for plot in PLOTS[name]]
        side_by_side(plots).save(figures / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(sys.argv[1:])
