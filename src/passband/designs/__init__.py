"""One design a file. A class here that sets ``name`` can be asked for by that name."""
