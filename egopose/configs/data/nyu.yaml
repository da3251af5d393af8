name: nyu
root: ${data_root}/nyu
options: {}  # docs/data-sets.md lists them; set one with data.options.KEY=VALUE
