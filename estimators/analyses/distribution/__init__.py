"""How is the return spread, and how bad is its tail?"""
