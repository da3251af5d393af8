name: mo2cap2
root: ${data_root}/mo2cap2
options: {}  # docs/data-sets.md lists them; set one with data.options.KEY=VALUE
