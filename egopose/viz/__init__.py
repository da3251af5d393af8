"""Pictures, drawn with OpenCV so that they need no display."""
