"""Add-GP-UCB as published, and the methods that its paper compares it with."""
