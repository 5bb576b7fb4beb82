"""Keeping Optuna studies: where they are stored, how they are written, and whose they are."""
