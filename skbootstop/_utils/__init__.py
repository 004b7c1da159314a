"""Small helpers that know nothing of the package's models."""
