"""Which greedy policy does the log suggest?"""
