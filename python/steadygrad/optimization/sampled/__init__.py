"""The methods that climb by simulation, and what they share."""
