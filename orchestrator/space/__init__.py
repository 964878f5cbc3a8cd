"""Parameters, their encoding in the unit cube, and the constraints between them."""
