"""What every layer shares: errors, limits, array types, progress and plain text."""
