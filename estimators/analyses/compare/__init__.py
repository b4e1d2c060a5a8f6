"""Many policies on one log: which is best, and does it beat the logging policy?"""
