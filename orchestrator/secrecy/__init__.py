"""Keeps secrets out of all that addbo stores and prints.

A config holds references like `${oc.env:PW}`, and a secret that was written out becomes one too.
Only the environment holds the values. Start with `variables.py`, which the rest of addbo calls.

    references.py   the text that stands for a variable
    recognition.py  tells a secret from a setting
    literals.py     turns the secrets that a config writes out into references
    urls.py         does the same for the password in a URL
    mask.py         replaces secrets in what a program prints
"""
