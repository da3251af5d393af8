# CSV files and pictures are always written. W&B syncs if you are logged in, and is offline otherwise.
wandb: true
project: egopose
entity: null
