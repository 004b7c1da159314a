"""What the targets mean: how they are read, scored and predicted."""
