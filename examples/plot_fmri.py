"""
fMRI: a series with a stimulus
==============================

Predict a brain area's response three scans ahead, from its past and the stimulus.
Neighbouring scans share their noise, so the members draw blocks of scans.
"""

import matplotlib.pyplot as plt
from sklearn.metrics import r2_score

from skbootstop import BootstrapEarlyStoppingRegressor
from skbootstop.datasets import load_fmri, make_lagged
from skbootstop.plot import GammaCurveDisplay
from skbootstop.resampling import BlockBootstrap

data = load_fmri()
table = make_lagged(data.series, 10, exog=data.stimulus, horizon=3)
past, future = slice(500), slice(520, None)
model = BootstrapEarlyStoppingRegressor(resampling=BlockBootstrap(), random_state=0)
model.fit(table.X[past], table.y[past], X_test=table.X[future], y_test=table.y[future])
print(f"Out-of-bag R2: {model.oob_score_:.2f}")
print(f"R2 on later scans: {model.score(table.X[future], table.y[future]):.2f}")
last_value = table.X[future, 0]
print(f"R2 of 'same as the last value': {r2_score(table.y[future], last_value):.2f}")

# %%
# The estimate describes scans like the first 500. Where later scans are noisier or
# calmer, the test curve lies above or below it.
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
GammaCurveDisplay.from_estimator(model, ax=left)
shown = slice(520, 620)
right.plot(table.index[shown], table.y[shown], color="black", label="Measured")
right.plot(table.index[shown], model.predict(table.X[shown]), "--", label="Forecast")
right.set(xlabel="Scan", ylabel="BOLD response")
right.legend()
plt.show()
