name: egopw
root: ${data_root}/egopw
options: {}  # docs/data-sets.md lists them; set one with data.options.KEY=VALUE
