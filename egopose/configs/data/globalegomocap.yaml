name: globalegomocap
root: ${data_root}/globalegomocap
options: {}  # docs/data-sets.md lists them; set one with data.options.KEY=VALUE
