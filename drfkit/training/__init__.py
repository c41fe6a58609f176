"""Training loops, and the tasks that they train on."""
