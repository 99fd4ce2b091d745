"""Every option, declared once: for the command line, the Python keywords, their docstrings and their checks.

Nothing in this package imports a heavy library, so `--help` is quick.
"""
