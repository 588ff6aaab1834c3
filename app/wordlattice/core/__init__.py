"""What every layer shares: errors, array types, kernel helpers, text and unit inventories."""
