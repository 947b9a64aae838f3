"""What analyses return: thin fronts over records."""
