"""Keeps secrets out of all that addbo stores and prints.

A config holds references like `${oc.env:PW}`, and a secret that was written out becomes one too.
Only the environment holds the values.
"""
