"""The numerical code behind the catalogue. Several learners may share one solver."""
