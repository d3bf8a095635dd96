# /// script
# requires-python = ">=3.10"
# dependencies = ["numpy>=2"]
# ///
import numpy as np


def spread(values: list[float]) -> dict[str, float]:
    """Give the median, interquartile range and standard deviation of some numbers."""
    if not values:
        raise ValueError("give at least one value")
    low, median, high = np.percentile(values, [25, 50, 75])
    return {"median": median, "iqr": high - low, "deviation": np.std(values)}
