"""The report's short facts: its headline numbers, what was tried, on what data, and with what."""

from typing import Any

from pipeline.review.record import Axis, Record, problem_name
from pipeline.review.tables import interval
from pipeline.review.text import counted, in_words, is_number, percent, shortened, shown

MOST_DATA_SETS, MOST_NOTES = 6, 20
_DATA_NAMES = {
    "rank": "rank of X",
    "log10_determinant": "log₁₀ det(XᵀX/n)",
    "condition": "condition of [X, 1]",
}


def _statuses(record: Record) -> str:
    counts = record.ranked["status"].value_counts()
    text = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return text if record.ranked["setting"].is_unique else f"over all ε and δ: {text}"


def tiles(record: Record) -> list[tuple[str, str, str]]:
    """A heading, a value and a remark for each headline."""
    summary, results = record.summary, record.ranked
    tried = ("Settings tried", f"{results['setting'].nunique():,}", _statuses(record))
    if not record.is_sweep:
        asked = [
            (heading, shown(values) if len(values) < 4 else interval(min(values), max(values)), remark)
            for heading, values, remark in (
                ("Error ε", summary["epsilon"], f"the {summary['error_name']} to reach"),
                ("Failure probability δ", summary["delta"], "the share of trials that may miss it"),
            )
        ]
        confidence = f"intervals at {percent(summary['confidence'])} confidence"
        return [*asked, ("Trials a setting", shown(results["trials"].max()), confidence), tried]
    winners = [problem["winner"] for problem in record.problems if problem["winner"]]
    if len(record.problems) > 1 or not winners:
        problems = ("Problems", f"{len(record.problems):,}", counted(len(winners), "winner"))
        return [problems, ("Ranked by", record.score_name, ""), tried]
    (winner,) = winners
    found = [
        ("Winner", winner["learner"], winner["label"].removeprefix(winner["learner"]).strip()),
        (
            record.score_name[0].upper() + record.score_name[1:],
            shown(winner["score"]),
            "what it was chosen by",
        ),
    ]
    if is_number(score := (winner["test"] or {}).get(summary["metric"])):
        found.append((f"Test {in_words(summary['metric'])}", shown(score), _test_interval(winner)))
    return [*found, tried]


def _test_interval(winner: dict[str, Any]) -> str:
    if not winner["test_interval"]:
        return ""
    low, high = winner["test_interval"]
    return f"95% interval {interval(low, high, 4)}"


def held_out_scores(record: Record) -> list[str]:
    """A sentence on each winner's test score, which the answer gives only for a single problem."""
    if not record.is_sweep or len(record.problems) == 1:
        return []
    metric, lines = record.summary["metric"], []
    for problem in record.problems:
        winner = problem["winner"]
        if winner and is_number(score := winner["test"].get(metric)):
            sure = f" ({_test_interval(winner)})" if winner["test_interval"] else ""
            lines.append(
                f"For {problem_name(problem)}: the winner's test {in_words(metric)} is {shown(score)}{sure}."
            )
    return lines


def _values_of(record: Record, axis: Axis) -> str:
    values = axis.values or record.ranked[axis.name].dropna().unique().tolist()
    if len(values) <= 8 or not all(map(is_number, values)):
        return shortened(shown(values), 300)
    return f"{len(values):,} values from {interval(min(values), max(values), 4)}{', log scale' * axis.log}"


def tried(record: Record) -> list[tuple[str, str]]:
    axes = [(axis.name, _values_of(record, axis)) for axis in record.axes if axis.name != "learner"]
    return [("learner", shown(record.learners)), *axes]


def data(record: Record) -> list[tuple[str, list[tuple[str, str]]]]:
    """A name and the known facts for the first few problems."""
    return [
        (
            problem_name(problem),
            [
                (_DATA_NAMES.get(key, key.replace("_", " ")), shortened(shown(value), 200))
                for key, value in problem["data"].items()
                if value not in (None, [], "")
                and key not in ("hash", "notes")
                and (key, value) != ("classes", 0)
                and not isinstance(value, dict)
            ]
            + [("note", shortened(note, 400)) for note in problem["data"].get("notes", [])[:MOST_NOTES]],
        )
        for problem in record.problems[:MOST_DATA_SETS]
    ]


def provenance(record: Record) -> list[tuple[str, str]]:
    summary = record.summary
    known = {
        "started": summary.get("started"),
        "code version": summary.get("code_version"),
        "data hash": str(summary.get("data_hash"))[:32],
        "devices": ", ".join(summary.get("devices") or ()),
        "libraries": ", ".join(f"{name} {each}" for name, each in (summary.get("versions") or {}).items()),
    }
    return [(key, shortened(value, 400)) for key, value in known.items() if value]
