name: egogta
root: ${data_root}/egogta
options: {}  # docs/data-sets.md lists them; add one with +data.options.KEY=VALUE
