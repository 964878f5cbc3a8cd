"""Writes values into scripts and files, so that whatever reads those gets each value back.

Each placeholder is first replaced by a mark: one character that means nothing in any format. A
format's `fill` finds out where each mark stands, and writes its value as that place needs.
"""
