"""
A clinical risk model from one fit
==================================

A raw table of 500 patients becomes a risk, an AUC with its confidence interval, a
calibration plot and an importance plot. Every patient helps to train, and every figure
comes from members that did not see the patient. See :doc:`/reporting`.

The patients are simulated, with text, a date, gaps and a skewed laboratory value. The
risk of a complication depends on age, lactate, smoking and an urgent admission.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from skbootstop import BootstrapEarlyStoppingClassifier
from skbootstop.inspection import oob_compare, oob_evaluate
from skbootstop.plot import CalibrationCurveDisplay, ImportanceDisplay


def make_patients(n, rng):
    X = pd.DataFrame(
        {
            "age": rng.normal(64, 12, n).round(),
            "sex": rng.choice(["female", "male"], n),
            "smoking": rng.choice(["never", "former", "current"], n),
            "admission": rng.choice(["planned", "urgent"], n, p=[0.7, 0.3]),
            "admitted": pd.to_datetime(
                rng.integers(730, size=n), unit="D", origin="2023"
            ),
            "lactate": rng.lognormal(0.4, 0.6, n).round(1),
            "sodium": rng.normal(139, 3, n).round(),
        }
    )
    log_odds = 0.06 * (X["age"] - 64) + 1.4 * np.log(X["lactate"]) - 3.4
    log_odds += 0.9 * (X["smoking"] == "current") + 1.3 * (X["admission"] == "urgent")
    X.loc[rng.random(n) < 0.1, "lactate"] = np.nan
    return X, rng.random(n) < expit(log_odds)


X, y = make_patients(500, np.random.default_rng(0))
X.head()

# %%
# One fit gives the risks and the score. The table goes in as it is.

model = BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y)
auc = oob_evaluate(model, X, y, scoring="roc_auc", random_state=0)
print(f"AUC {auc.score:.2f} (95% interval {auc.low:.2f} to {auc.high:.2f})")
newcomer, _ = make_patients(1, np.random.default_rng(1))
print(f"A new patient's risk is {model.predict_proba(newcomer)[0, 1]:.0%}")

# %%
# Is it better than logistic regression? The rival is trained on the same resamples,
# and gets the table encoded. The model is clearly better if the interval is above zero.

gain = oob_compare(model, LogisticRegression(), X, y, scoring="roc_auc")
print(f"The AUC differs by {gain.score:.3f} ({gain.low:.3f} to {gain.high:.3f})")

# %%
# The risks are calibrated where the band holds the diagonal.

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
CalibrationCurveDisplay.from_estimator(model, X, y, ax=left)
left.set(xlabel="Predicted risk", ylabel="Share with a complication")
ImportanceDisplay.from_estimator(
    model, X, y, scoring="roc_auc", random_state=0, ax=right
)
plt.show()
