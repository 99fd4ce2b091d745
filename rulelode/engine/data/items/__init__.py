"""What values mean, their bins, and the conditions and labels that item ids stand for."""
