"""One ConfigSpace file for each catalogue learner."""
