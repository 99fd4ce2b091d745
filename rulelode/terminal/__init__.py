"""What the CLI prints. Data goes to standard output; progress, notes and errors go to standard error."""
