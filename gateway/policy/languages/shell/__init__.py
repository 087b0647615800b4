"""Shell text, as bash reads it. What is not on one of these modules' lists is not understood, and is no read."""
