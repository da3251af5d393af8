"""Training: one LightningModule for each stage, and the runs that hold them."""
