"""Run folders with known contents, written without training, so that any size or text costs little."""

import uuid

import numpy as np
import pandas as pd

from pipeline.runs.folder import RunFolder

HOSTILE = "<img src=x onerror=alert(1)></script>[b]red[/b] $\\frac$ **x** [a](http://b.c) \x1b[31m\x00 日本"
EPOCHS = 10


def _results(rates, penalties):
    """SGD, best at lr=0.1 and l2=0.001 and diverging above lr=50, and one poor perceptron."""
    lr, l2 = (values.ravel() for values in np.meshgrid(rates, penalties, indexing="ij"))
    score = 0.1 + 0.01 * np.log10(lr / 0.1) ** 2 + 0.004 * np.log10((l2 + 1e-7) / 0.001) ** 2
    table = pd.DataFrame(
        {
            "learner": "sgd",
            "label": [f"sgd lr={a:.4g} l2={b:.4g}" for a, b in zip(lr, l2, strict=True)],
            "learner.lr": lr,
            "learner.l2": l2,
            "status": np.where(lr > 50, "diverged", "max_epochs"),
            "score": np.where(lr > 50, np.nan, score),
            "train_loss": np.where(lr > 50, np.inf, 2 * score),
        }
    )
    poor = {"learner": "perceptron", "label": "perceptron", "status": "converged", "score": 0.45}
    table = pd.concat([table, pd.DataFrame([poor])], ignore_index=True)
    rank = table["score"].rank(method="first", na_option="bottom").astype(int)
    table = table.assign(rank=rank, val_error=table["score"], epochs=EPOCHS, reason="epoch_limit")
    return table.assign(setting=table.index, problem=0)


def sweep_folder(path, rates=(0.001, 0.01, 0.1, 1, 10, 100), penalties=(0, 0.0001, 0.001, 0.01), text="age"):
    """`text` stands wherever users' words can: the data's name, a feature, a class, the command."""
    folder, results = RunFolder(path), _results(rates, penalties)
    setting, epoch = np.repeat(results["setting"], EPOCHS), np.tile(np.arange(1, EPOCHS + 1), len(results))
    final = results.loc[setting]
    curves = {
        "setting": setting.to_numpy(),
        "epoch": epoch,
        "train_loss": final["train_loss"].to_numpy() + 1 / epoch - 1 / EPOCHS,
        "val_error": final["score"].to_numpy() + 0.001 * ((epoch - 7) ** 2 - 9),  # least at epoch 7
    }
    folder.write_table("results", results)
    folder.write_table("curves", pd.DataFrame(curves))
    settings = results[["setting", "learner", "learner.lr", "learner.l2"]]
    folder.write_table("settings", settings.assign(**{"concept.path": text, "learner.odd[0]": "x" * 7000}))
    folder.write_config({"seed": 0, "data": {"label": text, "drop": [text] * 500}, "tracking": {"uri": None}})
    best = results.loc[results["rank"].idxmin()]
    winner = {
        **best[["setting", "learner", "label", "score"]],
        "test": {"error": 0.125},
        "test_interval": [0.07, 0.2],
        "confusion": {"labels": [text, "well"], "counts": [[40, 6], [4, 30]]},
        "residuals": None,
        "largest_weights": [{"name": text, "weight": 2.5}, {"name": "pulse", "weight": -1.25}],
        "model": None,
    }
    axes = {"learner": ["sgd", "perceptron"], "learner.lr": list(rates), "learner.l2": list(penalties)}
    folder.write_summary(
        {
            "run_id": uuid.uuid4().hex,
            "kind": "sweep",
            "state": "finished",
            "title": "",
            "description": "",
            "command": f"paclab sweep data.label={text} tracking.uri=http://ann:secret@localhost:1",
            "code_version": "0.1.0+abc",
            "data_hash": "0123456789abcdef" * 4,
            "devices": {"CPU": 1},
            "started": "2025-01-02T03:04:05+00:00",
            "failures": [],
            "answer": f"The best setting for {text} is {best['label']}.",
            "notes": [f"The label is {text}."],
            "metric": "error",
            "higher_is_better": False,
            "ranked_on": "validation",
            "headline": {"best_error": best["score"], "test_error": 0.125, "undefined": np.nan},
            "axes": [
                {"name": name, "values": values, "log": name != "learner", "problem": False}
                for name, values in axes.items()
            ],
            "problems": [{"index": 0, "axes": {}, "data": {"name": text, "rows": 400}, "winner": winner}],
        }
    )
    return folder
