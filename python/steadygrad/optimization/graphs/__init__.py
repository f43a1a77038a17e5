"""Controllers, found as policy graphs: planned on beliefs, then pruned and improved on exact values."""
