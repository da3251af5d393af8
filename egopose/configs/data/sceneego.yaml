name: sceneego
root: ${data_root}/sceneego
options: {}  # docs/data-sets.md lists them; set one with data.options.KEY=VALUE
