"""A trainer for each library's learners."""
