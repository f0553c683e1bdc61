"""The explorer's widgets, and what all interactive views share."""
