# Where the tree comes from, for any space that does not say. With "encoding", the tree itself is
# searched: its entries depend on the number of classes, so they are added for each dataset.
name: structure
hyperparameters:
  - name: structure
    type: categorical
    choices: [ward, ndc, acnd, rpnd, bhc, cbnd, confusion, search, encoding]
    default_value: ward
  - name: 'structure:seed'
    type: uniform_int
    lower: 0
    upper: 999
    log: false
    default_value: 0
conditions:
  - {child: 'structure:seed', parent: structure, type: IN, values: [rpnd, cbnd, bhc]}
