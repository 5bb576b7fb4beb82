"""One module for each AutoML host. A host is imported only when its module is."""
