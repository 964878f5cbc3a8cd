"""How `auto` learns from related studies. docs/method.md describes it.

learning.py   models a source once, and keeps a sketch of that model as its lesson
trust.py      weighs the lessons by today's results
guidance.py   what one suggestion takes from them: a trend, points to try, and places to avoid
opening.py    tries the best points of the sources first
agreement.py  what users are told of each
"""
