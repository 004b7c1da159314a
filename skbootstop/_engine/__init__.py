"""Trains one learner's members in step, and finds where to stop them."""
