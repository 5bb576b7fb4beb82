"""What would make a score fail on new data: copies, identifiers, drift and giveaway columns."""
