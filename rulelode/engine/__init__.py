"""The Python layer. Data flows through its folders in this order:

sources -> items -> rows -> mining -> model -> learners, with `store` keeping the results.
"""
