"""Prediction intervals, from the out-of-bag residuals."""
