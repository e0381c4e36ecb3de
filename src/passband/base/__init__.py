"""What every other package needs: errors, array types, memory limits, named settings."""
