"""
Subjects as groups
==================

Thirty simulated subjects give eight similar rows each. When single rows are drawn,
a member is tested on subjects that it has already seen. The estimate then keeps
falling while the error on new subjects rises. Passing ``groups`` mends that.
"""

import matplotlib.pyplot as plt
import numpy as np

from skbootstop import BootstrapEarlyStoppingRegressor
from skbootstop.plot import GammaCurveDisplay

rng = np.random.default_rng(0)
subject = np.repeat(np.arange(230), 8)
X = rng.normal(size=(230, 5))[subject] + rng.normal(0, 0.1, (len(subject), 5))
y = X[:, 0] + X[:, 1] + rng.normal(0, 0.7, 230)[subject] + rng.normal(0, 0.3, len(X))
known = subject < 30

_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
cases = {"Drawing rows": None, "Drawing subjects": subject[known]}
for ax, (title, groups) in zip(axes, cases.items(), strict=True):
    model = BootstrapEarlyStoppingRegressor(random_state=0)
    model.fit(X[known], y[known], groups=groups, X_test=X[~known], y_test=y[~known])
    GammaCurveDisplay.from_estimator(model, ax=ax)
    score = model.score(X[~known], y[~known])
    ax.set_title(f"{title}: claims R2 {model.oob_score_:.2f}, gets {score:.2f}")
plt.show()
