"""
Prediction intervals
====================

The members that chose the stop also give intervals, with no rows set aside for
calibration. Here 150 patients of the diabetes study bound the progress of the rest.
The coverage is an average over patients: see :ref:`interval-limits`.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from skbootstop import BootstrapEarlyStoppingRegressor

X, y = load_diabetes(return_X_y=True, scaled=False)
X, X_test, y, y_test = train_test_split(X, y, train_size=150, random_state=0)
model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
predicted, interval = model.predict(X_test, confidence_level=0.9)

order = np.argsort(predicted)
low, high = interval[order].T
measured, rank = y_test[order], np.arange(len(order))
inside = (low <= measured) & (measured <= high)

_, ax = plt.subplots(layout="constrained")
ax.fill_between(rank, low, high, color="#56B4E9", alpha=0.4, label="90% interval")
ax.plot(rank, predicted[order], color="#0072B2", label="Prediction")
ax.plot(rank[inside], measured[inside], ".", color="black", label="Inside")
ax.plot(rank[~inside], measured[~inside], "x", color="#D55E00", label="Outside")
ax.set(xlabel="New patients, by prediction", ylabel="Disease progression")
ax.set_title(f"{inside.mean():.0%} of new patients lie inside")
ax.legend()
plt.show()
