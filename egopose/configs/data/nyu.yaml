name: nyu
root: ${data_root}/nyu
options: {}  # docs/data-sets.md lists them; add one with +data.options.KEY=VALUE
