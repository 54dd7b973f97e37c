"""The order of a problem's settings."""

import numpy as np
import pandas as pd

from pipeline.sweeps.contest import Contest
from pipeline.sweeps.training import merit_order

_TIERS = {"converged": 0, "max_epochs": 0, "pruned": 2, "diverged": 3, "failed": 4}
_UNSCORED = 1  # it finished, but the metric is undefined for it


def best_first(contest: Contest, records: pd.DataFrame) -> pd.DataFrame:
    """Finished settings by merit, then pruned ones by how far they got, then diverged and failed ones."""
    score = contest.sign * records["score"].to_numpy()
    ordered = records.iloc[
        merit_order(score, records["first_tie_break"].to_numpy(), records["second_tie_break"].to_numpy())
    ]
    tier = ordered["status"].map(_TIERS).to_numpy()
    tier = np.where((tier == 0) & ordered["score"].isna(), _UNSCORED, tier)
    rounds = ordered["round"].fillna(0).to_numpy() if "round" in ordered else np.zeros(len(ordered))
    return ordered.iloc[np.lexsort((-rounds, tier))]


def can_win(records: pd.DataFrame) -> pd.Series:
    return records["status"].isin(["converged", "max_epochs"]) & records["score"].notna()
