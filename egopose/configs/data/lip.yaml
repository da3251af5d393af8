name: lip
root: ${data_root}/lip
options: {}  # docs/data-sets.md lists them; set one with data.options.KEY=VALUE
