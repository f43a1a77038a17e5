"""A summary's table as a figure."""

from typing import Any

import numpy as np

from ..extras import require
from .summary import Summary, printable


def bar_chart(summary: Summary) -> Any:
    """A bar for each row that the table shows. A value or an error that is not finite is marked "?"."""
    rows, remarks = summary.rows_shown()
    heading, values = next(iter(summary.columns.items()))
    size = (7, 1.6 + 0.25 * len(rows))
    figure, axes = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")
    heights = np.asarray(values)[rows]
    known = np.isfinite(heights)
    bars = axes.barh(range(len(rows)), np.where(known, heights, 0))
    if "95% high" in summary.columns:
        errors = np.asarray(summary.columns["95% high"])[rows] - heights
        known = np.isfinite(errors)
        axes.errorbar(heights[known], np.flatnonzero(known), xerr=errors[known], fmt="none", color="black")
        heading += ", with 95% intervals"
    axes.bar_label(bars, np.where(known, "", " ? ").tolist())
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [printable(summary.row_name(row)) for row in rows], parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("\n".join([heading, *remarks]), parse_math=False)
    axes.set_title(printable(summary.title), parse_math=False)
    return figure
