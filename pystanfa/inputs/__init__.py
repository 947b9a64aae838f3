"""What users pass, turned into validated arrays and labels."""
