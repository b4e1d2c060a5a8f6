"""What the learners on `state_features` share."""
