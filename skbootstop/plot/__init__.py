"""Plots of fitted estimators."""
