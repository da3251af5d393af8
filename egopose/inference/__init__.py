"""Running models: the estimator, its engines, and work on folders, videos and streams."""
