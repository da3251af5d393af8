"""Two-person recordings in EgoBody's format: Kinects, a HoloLens, detections and fitted bodies."""
