"""Times paclab beside its peers, at equal answers, and prints a Markdown table.

    python -m scripts.benchmark [TOPIC ...] [--match TEXT]

Run it with nothing else running. Each topic runs in a process of its own, pinned to its cores.
"""

import argparse
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import traceback
from pathlib import Path

from scripts.benchmarks.harness import Cell, Measurement, timed

HEADER = "| Work | paclab | Peers, as multiples of paclab's time | Of `sgemm` | Mark |\n|---|---|---|---|---|"


def topics() -> list[str]:
    folder = Path(__file__).parent / "benchmarks"
    modules = [module.name for module in pkgutil.iter_modules([str(folder)]) if not module.ispkg]
    return [name for name in modules if "def cells(" in (folder / f"{name}.py").read_text(encoding="utf-8")]


def sgemm_rate() -> float:
    """Floating-point operations a second in a large float32 matrix product."""
    import numpy as np

    matrix = np.ones((1536, 1536), np.float32)
    return 2 * 1536**3 / timed(lambda: matrix @ matrix)[0]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def row(cell: Cell, measured: Measurement, rate: float) -> str:
    ratios = {peer: seconds / measured.paclab for peer, seconds in measured.peers.items()}
    judged = ratios | ({"fastest": min(ratios.values())} if ratios else {})
    marks = [(judged[peer], *levels) for peer, levels in cell.marks.items() if peer in judged]
    if not marks:
        verdict = ""
    elif any(ratio < must for ratio, must, _ in marks):
        verdict = "**missed**"
    else:
        verdict = "goal" if all(ratio >= goal for ratio, _, goal in marks) else "reached"
    peers = ", ".join(
        f"{peer} {ratio:.3g}×" for peer, ratio in sorted(ratios.items(), key=lambda item: item[1])
    )
    share = f"{measured.flops / measured.paclab / (rate * cell.cores):.0%}" if measured.flops else ""
    cells = [
        cell.name,
        duration(measured.paclab),
        "; ".join(filter(None, [peers, measured.note])),
        share,
        verdict,
    ]
    return "| " + " | ".join(cells) + " |"


def run_topic(topic: str, match: str, cores: int) -> int:
    """Measures the topic's cells that want `cores` cores. Pinning comes first, so that thread pools fit."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    rate = sgemm_rate() / cores
    failures = 0
    for cell in importlib.import_module(f"scripts.benchmarks.{topic}").cells():
        if cell.cores == cores and re.search(match, cell.name):
            try:
                print(row(cell, cell.measure(), rate), flush=True)
            except Exception:  # answers that differ, too; the other cells still count
                failures += 1
                print(f"| {cell.name} | **failed** | | | |", flush=True)
                traceback.print_exc()
    return 1 if failures else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(topics())}")
    parser.add_argument("--match", default="", help="only the cells whose names match this pattern")
    parser.add_argument("--cores", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.cores:
        return run_topic(arguments.topics[0], arguments.match, arguments.cores)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    worst = 0
    for topic in arguments.topics or topics():
        print(f"\n### {topic.capitalize()}\n\n{HEADER}", flush=True)
        for cores in (1, 2):
            command = ["-m", "scripts.benchmark", topic, "--match", arguments.match, "--cores", str(cores)]
            worst = max(
                worst, subprocess.run([sys.executable, *command], cwd=Path(__file__).parents[1]).returncode
            )
    return worst


if __name__ == "__main__":
    sys.exit(main())
