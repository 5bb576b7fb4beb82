"""From out-of-fold margins to calibrated, pooled and blended models.

Each weight is pulled toward a prior. A pull is the precision of a Gaussian, so a weight moves as
far as its rows argue for.
"""
