"""Sequential minimal optimisation (SMO), with working sets, shrinking and a kernel cache.

`problem` states what is solved, and `solver` is the entry point. From there inwards,
`decomposition` drives the compiled `outer_loop`, which hands each working set to `subproblem`.
`folding` halves the variables of a regression.
"""
