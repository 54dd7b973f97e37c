"""The `pac` group."""

from dataclasses import dataclass

from kernels.options import Options, option


@dataclass(frozen=True, kw_only=True)
class PacOptions(Options):
    """What a sample-complexity study asks."""

    epsilon: tuple[float, ...] = option((0.1,), "The error ε to reach; one value or several.", above=0)
    delta: tuple[float, ...] = option((0.05,), "The failure probability δ allowed.", above=0, below=1)
    confidence: float = option(0.95, "Confidence of the interval around m.", low=0.5, below=1)
    trials: int | None = option(None, "Trials for each setting. Automatic: 100/δ.", low=1, high=100_000_000)
    sizes: tuple[int, ...] = option((), "Sample sizes to score. Empty: a pilot finds the range.", low=1)
    max_samples: int = option(100_000, "The pilot looks no further than this.", low=1, high=1_000_000_000)
