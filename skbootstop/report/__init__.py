"""One page that reports a fitted model. It needs matplotlib, the ``plot`` extra."""

from ._report import Report, make_report

__all__ = ["Report", "make_report"]
