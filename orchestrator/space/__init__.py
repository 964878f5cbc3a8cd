"""Parameters, their encoding in the unit cube, and the constraints between them.

One setting has four forms. `Space` translates between the first three, and `Domain` between the
last two.

    params  By name, as the user's function gets them: {"w": [3, 7], "kind": "b"}
    flat    By axis, which is a scalar or one entry of a vector: {"w[0]": 3, "w[1]": 7, "kind": "b"}
    values  One number for each column. Three or more unordered options take a column each, of
            which one is 1: [3, 7, 0, 1, 0]
    point   The same columns, scaled to the unit cube. Optimisers see only this form.

In the code on arrays, V holds values and Z holds points. Both are (m, D): m settings, D columns.
"""
