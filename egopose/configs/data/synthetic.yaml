name: synthetic
root: ${data_root}/synthetic
options:
  render: true  # on first use
  # For a new set, null means the default of `egopose synthesize`; for an existing one, whatever it has.
  frames: null
  seed: null
  camera: null
  motions: null
