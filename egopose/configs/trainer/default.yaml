accelerator: auto
devices: 1
num_nodes: 1
precision: auto  # bfloat16 where the hardware has it
compile: false  # torch.compile: takes minutes and a C++ compiler, and repays them on long runs
cuda_graphs: false  # on one GPU, records a step and replays it, so that Python no longer holds up a small network
accumulate_grad_batches: 1  # splits each batch; the recipe's batch size stays what it is
max_steps: null  # caps every stage, for a quick try
workers: null  # none on a CPU, up to 8 for each GPU
prefetch: 2  # batches that each worker may have ready
validations: 4  # for each stage
validation_frames: 400
checkpoint_minutes: 1
