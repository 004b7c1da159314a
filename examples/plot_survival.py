"""
Time to a relapse
=================

In this simulated trial of 300 patients, follow-up ends before the relapse for many. The
blend takes the raw frame. On the left, patients are grouped by a risk that was
predicted without them, and each group's predicted curve is set against what happened.
On the right are the curves of one new patient, under either arm, and the true ones.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skbootstop import BootstrapBlendSurvival
from skbootstop.plot import SurvivalDisplay


def hazard(patients):
    treated = patients["arm"] == "treated"
    risk = 0.04 * (patients["age"] - 60) + 0.8 * np.log(patients["marker"]) - treated
    return np.exp(risk).to_numpy() / 24


rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.normal(60, 10, 300).round(),
        "marker": rng.lognormal(size=300),
        "arm": rng.choice(["control", "treated"], 300),
        "site": rng.choice(["north", "south", "west"], 300),
    }
)
relapse, end = rng.exponential(1 / hazard(X)), rng.uniform(12, 60, 300)
y = pd.DataFrame({"months": np.minimum(relapse, end), "relapsed": relapse <= end})

model = BootstrapBlendSurvival(random_state=0).fit(X, y)
print(model.summary())

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
SurvivalDisplay.from_estimator(model, ax=left)
left.set(xlabel="Months", title="Out-of-bag risk groups")

new = pd.DataFrame({"age": 65, "marker": 1, "arm": ["control", "treated"]})
new["site"], months = "north", np.linspace(0, 48, 100)
curves = model.predict_survival(new, months)
for arm, curve, rate in zip(new["arm"], curves, hazard(new), strict=True):
    (line,) = right.plot(months, curve, "--", label=f"{arm}, predicted")
    right.plot(months, np.exp(-rate * months), c=line.get_color(), label=f"{arm}, true")
right.set(xlabel="Months", title="One new patient", ylim=left.get_ylim())
right.legend()
plt.show()
