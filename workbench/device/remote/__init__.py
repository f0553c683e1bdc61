"""Running the driver on another machine, through an agent that forwards calls and memory."""
