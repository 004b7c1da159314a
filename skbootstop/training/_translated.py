"""The name by which pickles of format 1 know `AdaptedMember`."""

from ._adapted import AdaptedMember

Translated = AdaptedMember
