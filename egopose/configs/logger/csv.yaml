defaults: [wandb, _self_]

wandb: false
