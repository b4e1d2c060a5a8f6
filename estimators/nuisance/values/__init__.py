"""Q̂ and V̂, by fitted Q evaluation."""
