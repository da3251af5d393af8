name: egopw_scene
root: ${data_root}/egopw_scene
options: {}  # docs/data-sets.md lists them; set one with data.options.KEY=VALUE
