"""Writes customers.csv: 2,000 synthetic subscribers, of whom none is a real person. Seeded, so always the same."""

from pathlib import Path

import numpy as np
import polars as pl


def customers(n_rows: int = 2_000, seed: int = 7) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    contract = random.choice(["monthly", "yearly", "two-year"], n_rows, p=[0.5, 0.3, 0.2])
    payment = random.choice(["card", "transfer", "invoice"], n_rows, p=[0.5, 0.3, 0.2])
    tenure = random.integers(1, 73, n_rows)
    support_calls = random.poisson(1.5, n_rows)
    charge = random.uniform(20, 110, n_rows).round(2)
    at_risk = (
        ((contract == "monthly") & (tenure <= 12))
        | (support_calls >= 5)
        | ((contract == "monthly") & (payment == "invoice") & (charge > 70))
    )
    return pl.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in range(1, n_rows + 1)],
            "contract": contract,
            "payment": pl.Series(payment).set(pl.Series(random.random(n_rows) < 0.01), None),
            "tenure_months": tenure,
            "support_calls": support_calls,
            "monthly_charge": charge,
            "churned": np.where(random.random(n_rows) < np.where(at_risk, 0.88, 0.04), "yes", "no"),
        }
    )


if __name__ == "__main__":
    customers().write_csv(Path(__file__).with_name("customers.csv"))
