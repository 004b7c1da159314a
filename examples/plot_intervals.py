"""
Intervals that follow the noise
===============================

Animals that are born at nearly the same weight grow apart. The members that chose the
stop also learn how the noise grows, with no rows set aside for calibration. A constant
width reaches the same coverage on average, but it is far too wide for the young and too
narrow for the old. See :ref:`reporting-intervals`.
"""

import matplotlib.pyplot as plt
import numpy as np

from skbootstop import BootstrapEarlyStoppingRegressor

rng = np.random.default_rng(0)
age = rng.uniform(0, 21, 1400)
weight = (40 + 3 * age + 0.25 * age**2) * rng.lognormal(0, 0.03 + 0.012 * age)
X, y, X_new, y_new = age[:400, None], weight[:400], age[400:, None], weight[400:]
days, is_old = np.linspace(0, 21, 100), age[400:] > 16

_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, interval in zip(axes, ["adaptive", "constant"], strict=True):
    model = BootstrapEarlyStoppingRegressor(interval=interval, random_state=0).fit(X, y)
    predicted, band = model.predict(days[:, None], confidence_level=0.9)
    low, high = model.predict_interval(X_new).T
    inside = (low <= y_new) & (y_new <= high)

    ax.fill_between(days, *band.T, color="#56B4E9", alpha=0.4, label="90% interval")
    ax.plot(days, predicted, color="#0072B2", label="Prediction")
    ax.plot(X_new[inside], y_new[inside], "k.", ms=3, label="New animal, inside")
    ax.plot(X_new[~inside], y_new[~inside], "x", c="#D55E00", ms=4, label="Outside")
    share, of_old = inside.mean(), inside[is_old].mean()
    ax.set_title(f'"{interval}" covers {share:.0%}, and {of_old:.0%} after day 16')
    ax.set_xlabel("Age (days)")
axes[0].set_ylabel("Weight (g)")
axes[0].legend()
plt.show()
