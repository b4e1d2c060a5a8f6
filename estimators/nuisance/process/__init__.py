"""Models of a process whose rewards and moves are the same at every step.

A logged row then informs the target's value at whatever step the target comes to its state. That
is what reaches a long horizon, where the two policies are seldom in one state at one step.
"""
