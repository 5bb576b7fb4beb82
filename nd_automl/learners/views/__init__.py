"""Views: a table as the numbers that a learner takes. Each is fitted once for all nodes."""
