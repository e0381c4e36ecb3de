"""What every design must state, and the kinds of design that state most of it for you."""
