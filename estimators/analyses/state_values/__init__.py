"""What is each state, and each action in it, worth?"""
