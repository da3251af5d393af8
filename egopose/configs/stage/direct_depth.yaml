name: direct_depth
