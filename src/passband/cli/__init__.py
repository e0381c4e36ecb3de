"""The command: arguments in, one library call, output out."""
