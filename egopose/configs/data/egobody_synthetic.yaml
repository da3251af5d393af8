name: egobody_synthetic
root: ${data_root}/egobody_synthetic
options:
  body_model: anny
  render: {}  # on first use; data.options.render.frames=N changes a setting
