name: egogta
root: ${data_root}/egogta
options: {}  # docs/data-sets.md lists them; set one with data.options.KEY=VALUE
