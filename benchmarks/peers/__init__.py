"""Other systems on our logs. Their libraries run in an interpreter of their own."""
