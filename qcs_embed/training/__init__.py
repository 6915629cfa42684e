"""Everything that needs torch. Nothing else in the package imports this at start-up."""
