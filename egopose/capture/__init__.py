"""Building data sets and calibrating the cameras that record them."""
