"""What each line of the source costs in AMD's machine code."""
