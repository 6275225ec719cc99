"""Intervals and tests from a statistic's resampled values. benchmarks/coverage.py shows how often they are right."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

FEWEST_UNITS, FEWEST_IN_A_STRATUM = 10, 5
_FEWEST_DEFINED = 0.8  # the share of resamples that must have a value
_ROUNDING = 1e-6  # a smaller difference between two scores comes from float32 vectors, however steady it is


@dataclass(frozen=True)
class Resamples:
    estimate: float
    values: np.ndarray  # NaN where the statistic is undefined
    degrees_of_freedom: float
    is_share: bool = False  # of items that are right, or wrong

    @cached_property
    def _defined(self) -> np.ndarray:
        return self.values[np.isfinite(self.values)]

    @property
    def is_defined(self) -> bool:
        return bool(np.isfinite(self.estimate)) and len(self._defined) >= _FEWEST_DEFINED * len(self.values)

    @property
    def variance(self) -> float:
        return float(self._defined.var()) if len(self._defined) else 0

    def interval(self, level: float) -> tuple[float, float]:
        """The expanded percentile interval: as much wider than the plain one as Student's is than the normal."""
        from scipy.special import ndtr

        if self.is_share and self.estimate in (0, 1):
            # All resamples agree. This is Clopper and Pearson's bound, for units that are right or wrong as a whole.
            bound = ((1 - level) / 2) ** (1 / (self.degrees_of_freedom + 1))
            return (bound, 1) if self.estimate else (0, 1 - bound)
        tail = ndtr(-self._critical(level) * self._widening)
        shares = [tail, 0.25, 0.5, 0.75, 1 - tail]
        low, lower, median, upper, high = np.quantile(self._defined, shares, method="weibull").tolist()
        # Repeated rows raise some statistics, such as CKA. The resamples then show the spread, but not the place.
        bias = 0 if lower - _ROUNDING <= self.estimate <= upper + _ROUNDING else median - self.estimate
        return min(low - bias, self.estimate), max(high - bias, self.estimate)

    def test(self, level: float) -> tuple[float, float, float]:
        """For a difference: Student's interval, and the two-sided p-value that agrees with it.

        A count of resamples could give no p-value small enough to survive a correction for many comparisons.
        """
        from scipy.special import stdtr

        error = float(np.sqrt(self.variance)) * self._widening
        margin = self._critical(level) * error
        if abs(self.estimate) < _ROUNDING:
            return min(self.estimate - margin, 0), max(self.estimate + margin, 0), 1
        p_value = 2 * float(stdtr(self.degrees_of_freedom, -abs(self.estimate) / error)) if error else 0
        # Units that all agree are as likely as that many equal tosses of a coin.
        return self.estimate - margin, self.estimate + margin, max(p_value, 0.5 ** min(self.degrees_of_freedom, 1000))

    @property
    def _widening(self) -> float:
        """Resamples vary less than samples do, as a variance that divides by n is too small."""
        return float(np.sqrt(1 + 1 / self.degrees_of_freedom))

    def _critical(self, level: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2))


def effective_count(sizes: np.ndarray) -> float:
    """Kish's: units of unequal size tell as much as this many equal ones."""
    sizes = sizes.astype(np.float64)
    return round(float(sizes.sum() ** 2 / (sizes @ sizes)), 6) if sizes.any() else 0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. A NaN is no test."""
    tests = int(np.isfinite(p_values).sum())
    order = np.argsort(p_values, kind="stable")[:tests]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(tests, 0, -1)).clip(max=1)
    return corrected
