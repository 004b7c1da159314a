"""
What a validation set would cost the sunspot network
====================================================

The usual way to stop early holds out a tenth of the rows: 21 of the 209 training
years here. :func:`~skbootstop.inspection.holdout_stopping_law` measures where so small
a set would stop the network, and how much test error its luck would add. It needs no
test rows, because each member of the ensemble has rows that it never saw.
"""

import matplotlib.pyplot as plt

from skbootstop import BootstrapEarlyStoppingRegressor, FeedForwardRegressor
from skbootstop.datasets import load_sunspots
from skbootstop.inspection import holdout_stopping_law
from skbootstop.plot import ExcessRiskDisplay, StoppingLawDisplay

data = load_sunspots()
model = BootstrapEarlyStoppingRegressor(
    FeedForwardRegressor(alpha=0.001), max_iter=45, n_iter_no_change=None
)
law = holdout_stopping_law(
    model, data.X_train, data.y_train, n_validation=21, random_state=0
)
print(law.summary())

# %%
# The stops scatter about the best iteration, just as Dodier derived for a linear
# model. Larger sets cost less, and the law for another size needs no new training.
_, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
StoppingLawDisplay.from_law(law, ax=axes[0])
ExcessRiskDisplay.from_law(law, ax=axes[1])
plt.show()
