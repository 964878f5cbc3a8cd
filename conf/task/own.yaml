# What a study.yaml fills in.
function: null
command: null
root: . # the folder that the two above start from
space: {}
constraints: []
direction: minimize
metric: null
objectives: null
outcome_constraints: null
optimum: null
groups: null
