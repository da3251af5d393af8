"""One reader for each data set. Its oddities end there."""
