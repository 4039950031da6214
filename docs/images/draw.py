"""Redraw the pictures in this folder: those named as arguments, or else all."""

import io
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from separatrix import SVC, plot, read_table

HERE = Path(__file__).parent
EXAMPLES = HERE.parent.parent / "examples"


def draw_readme():
    table = read_table(EXAMPLES / "penguins.csv").drop_nulls(["bill_length_mm", "bill_depth_mm"])
    X, y = table.select("bill_length_mm", "bill_depth_mm").to_numpy(), table["species"].to_numpy()
    model = make_pipeline(StandardScaler(), SVC(C=1, gamma=0.35)).fit(X, y)
    with plt.rc_context({"axes.prop_cycle": plt.cycler(color=["#e8710a", "#9b4fc8", "#0f8b8d"])}):
        _, ax = plt.subplots(figsize=(9, 4), dpi=150, layout="constrained")
        ax.set(xlim=(29.5, 63), ylim=(12, 22.4))
        plot.boundary(model, X, y, ax=ax)
    ax.get_legend().set_loc("lower right")
    ax.set(xlabel="bill length (mm)", ylabel="bill depth (mm)")
    ax.set_title(str(model[-1].certificate_), size=11)


def save(path):
    """Save the present figure with a palette, which makes the file a third of the size."""
    picture = io.BytesIO()
    plt.savefig(picture, dpi="figure")
    plt.close()
    Image.open(picture).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


if __name__ == "__main__":
    plt.switch_backend("agg")
    for name in sys.argv[1:] or ["readme", *(path.stem for path in EXAMPLES.glob("*.py"))]:
        if name == "readme":
            draw_readme()
        else:
            runpy.run_path(str(EXAMPLES / f"{name}.py"))
        save(HERE / f"{name}.png")
