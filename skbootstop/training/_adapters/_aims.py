"""The scorers, as a user would write them, that match losses other than squares."""

ABSOLUTE = "'neg_mean_absolute_error'"
RELATIVE = "'neg_mean_absolute_percentage_error'"


def pinball(quantile: float) -> str:
    """Return the scorer of a learner that aims at this quantile."""
    return f"make_scorer(mean_pinball_loss, alpha={quantile}, greater_is_better=False)"
