"""The Python layer. Data flows through its folders in this order:

sources -> data -> counting -> mining -> model -> evaluation -> learners, with `store` keeping the results.
"""
