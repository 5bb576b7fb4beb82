"""From the recorded results to the tables and pictures of the docs."""
