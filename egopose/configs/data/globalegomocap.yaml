name: globalegomocap
root: ${data_root}/globalegomocap
options: {}  # docs/data-sets.md lists them; add one with +data.options.KEY=VALUE
