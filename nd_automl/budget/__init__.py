"""Keeping to the budget: what is left, what a fit will cost, and how large it may be."""
