name: synthetic
root: ${data_root}/synthetic
options:
  render: true  # on first use
  endless: false  # train on new frames straight from the renderer
  # For a new set, null means the default of `egopose synthesize`; for an existing one, whatever it has.
  frames: null
  seed: null
  camera: null
  motions: null
