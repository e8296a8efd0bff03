import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def daily():
    """From impressions and rates shaped days x ads. Without `rng`, clicks are as expected."""

    def daily(impressions, rates, rng=None):
        impressions, rates = np.broadcast_arrays(impressions, rates)
        clicks = rng.binomial(impressions, rates) if rng else np.round(impressions * rates)
        days, ads = np.indices(rates.shape).reshape(2, -1)
        report = {
            "date": (np.datetime64("2026-05-01") + days).astype(str),
            "ad": np.array(list("ABCDEFGH"))[ads],
            "impressions": impressions.ravel(),
            "clicks": clicks.ravel().astype(int),
        }
        return pd.DataFrame(report).query("impressions > 0").reset_index(drop=True)

    return daily


@pytest.fixture(scope="session")
def one_by_one():
    """The same report with a row per impression."""

    def one_by_one(report):
        rows = report.loc[report.index.repeat(report.impressions)]
        clicked = rows.groupby(level=0).cumcount() < rows.clicks
        return rows.assign(clicks=clicked.astype(int)).drop(columns="impressions")

    return one_by_one
