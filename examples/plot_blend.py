"""
A blend of several learners
===========================

The target is a smooth function of five of ten columns. Each learner's path is stopped
where its own out-of-bag error is least, and the same predictions set its weight.
"""

from sklearn.datasets import make_friedman1

from skbootstop import BootstrapBlendRegressor
from skbootstop.plot import BlendDisplay

X, y = make_friedman1(1150, noise=2, random_state=0)
blend = BootstrapBlendRegressor(random_state=0).fit(X[:150], y[:150])
BlendDisplay.from_estimator(blend)
print(blend.summary())

# %%
# On 1,000 new rows, the blend can be compared with each of its paths.

for name, model in {**blend.named_estimators_, "blend": blend}.items():
    print(f"{name}: R2 of {model.score(X[150:], y[150:]):.3f}")
