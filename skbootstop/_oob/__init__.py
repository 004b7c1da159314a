"""The rows that each member leaves out, what it says of them, and their scores."""
