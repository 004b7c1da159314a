"""
Choosing a validation size
==========================

A small validation set stops training at a point that is largely luck. For a linear
model, :class:`~skbootstop.LinearEarlyStopAnalyzer` says how much test error that
costs, and how many of your rows to hold out.
"""

# %%
# One split
# ---------
# Take 100 patients of the diabetes study, and hold out 20 of them. The summary
# says whether to stop early at all, and uses only those 100 rows.
import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.plot import (
    ExcessRiskDisplay,
    GeometryDisplay,
    StoppingLawDisplay,
    ValidationFractionDisplay,
)

X, y = load_diabetes(return_X_y=True, scaled=False)
X, y = X[:100], y[:100]
analyzer = LinearEarlyStopAnalyzer(validation_fraction=0.2, random_state=0)
make_pipeline(StandardScaler(), analyzer).fit(X, y)
print(analyzer.summary())

# %%
# How many rows to hold out
# -------------------------
# Too few validation rows stop training by luck, and too many leave little to train
# on. The total error is flat about its minimum, so the exact share matters little.
print(analyzer.best_validation_fraction())
_ = ValidationFractionDisplay.from_estimator(analyzer)

# %%
# Why it stops there
# ------------------
# Training stops where its path first meets the surface on which the training and
# validation gradients are perpendicular. Other validation rows give another surface.
_ = GeometryDisplay.from_estimator(analyzer)

# %%
# All the other validation sets
# -----------------------------
# Keep the training rows, and so the path, and let the validation rows vary. With 20
# of them the stop can fall almost anywhere. With 500, the spread that remains is
# mostly doubt about the true weights, and so about where the best point is.
_, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for ax, size in zip(axes, [20, 500], strict=True):
    StoppingLawDisplay.from_estimator(analyzer, n_validation=size, ax=ax)

# %%
# What new rows buy
# -----------------
# On standardized columns the cost falls towards zero. In the raw units, gradient
# descent learns the large columns long before the small ones, and the test error can
# have several minima. Even a huge validation set stops at the first, so that curve
# levels off. Both curves suppose that the extra rows are new ones, not taken from
# training.
raw = LinearEarlyStopAnalyzer(validation_fraction=0.2, random_state=0).fit(X, y)
sizes = [5, 10, 20, 50, 100, 200, 500, 2000, 10_000]
display = ExcessRiskDisplay.from_estimator(
    analyzer, n_validation=sizes, label="standardized"
)
ExcessRiskDisplay.from_estimator(
    raw, n_validation=sizes, ax=display.ax_, label="raw units", color="#D55E00"
)
print(raw.summary())
plt.show()
