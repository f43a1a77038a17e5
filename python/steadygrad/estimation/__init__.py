"""From the totals of runs to a gradient with error bars."""
