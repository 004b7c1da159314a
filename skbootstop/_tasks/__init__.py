"""What the targets mean: how they are read, learned, predicted, mixed and scored."""

from ._classification import Classification
from ._regression import Regression
from ._survival import Survival
from ._task import Task

__all__ = ["Classification", "Regression", "Survival", "Task"]
